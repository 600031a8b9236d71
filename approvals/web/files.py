"""The files of a review, as its page offers them."""

from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from approvals.domain import drawing
from approvals.domain.files import MAX_BYTES, REFERENCE, found_in
from approvals.models import File, Review
from approvals.web.labels import file_label
from sayso_client.shared.values import JsonObject


@dataclass(frozen=True)
class Shown:
    digest: str
    label: str
    is_kept: bool
    pages: range
    trouble: str
    is_removed: bool = False


def files_of(review: Review) -> list[Shown]:
    references = {each[REFERENCE]: each for each in review.files}
    kept = File.objects.in_bulk(references)
    removed = _removed_from(review) if references and review.is_edited else set()
    return [
        replace(_shown(review, each, kept.get(digest)), is_removed=digest in removed)
        for digest, each in references.items()
    ]


def _removed_from(review: Review) -> set[str]:
    *earlier, current = (
        {file.digest for file in found_in(each.content)} for each in review.all_revisions
    )
    return set().union(*earlier) - current


def _shown(review: Review, reference: JsonObject, file: File | None) -> Shown:
    count, trouble = file.pages or 0 if file else 0, ""
    if file is None and reference["size"] > MAX_BYTES:
        trouble = _("This file is over 20 MB, so it cannot be shown or downloaded here.")
    elif file is None and review.erased_at:
        trouble = _("This file was erased.")
    elif file is None:
        trouble = _("This file is damaged, so it cannot be shown or downloaded.")
    elif file.pages == 0:
        trouble = _("This file cannot be shown: it is damaged, locked, or too much to draw.")
    elif count > drawing.MOST_PAGES:
        trouble = _("The first {most} of its {count} pages are shown. Download it for the rest.")
        trouble = trouble.format(most=drawing.MOST_PAGES, count=count)
    pages = range(1, min(count, drawing.MOST_PAGES) + 1)
    return Shown(reference[REFERENCE], file_label(reference), bool(file), pages, trouble)
