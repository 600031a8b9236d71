"""A review's files, and its HTML email. Of a file, a browser shows only what Sayso has drawn."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.domain import drawing, visible
from approvals.domain.errors import NotFound
from approvals.domain.files import REFERENCE
from approvals.domain.previews import email_in
from approvals.evidence.files import content_of
from approvals.models import File
from approvals.reviews.queries import get_review
from approvals.web import prose
from approvals.web.pages import page

_EMAIL_START = '<!doctype html><body style="margin: 1rem; font: 15px/1.5 sans-serif">'
_EMAIL_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


@require_safe
@page
def download(request: HttpRequest, actor: Actor, review_id: UUID, digest: str) -> HttpResponse:
    name, content = _opened(actor, review_id, digest)
    saved_as = content_disposition_header(True, visible.flat(name)[-200:] or digest[:12])
    headers = {**_INERT, "Content-Disposition": saved_as}
    return HttpResponse(content, content_type="application/octet-stream", headers=headers)


@require_safe
@page
def drawn_page(
    request: HttpRequest, actor: Actor, review_id: UUID, digest: str, number: int
) -> HttpResponse:
    content = _opened(actor, review_id, digest)[1]
    has_it = File.objects.filter(pk=digest, pages__gte=min(number, drawing.MOST_PAGES)).exists()
    if has_it and 0 < number <= drawing.MOST_PAGES and (drawn := drawing.draw(content, number)):
        return HttpResponse(drawn, content_type="image/jpeg", headers=_INERT)
    raise NotFound(_("This page cannot be shown."))


@require_safe
@xframe_options_sameorigin
@page
def email_body(request: HttpRequest, actor: Actor, review_id: UUID, revision: int) -> HttpResponse:
    """An HTML email, for a frame that can run, load and send nothing."""
    review = get_review(actor, review_id)
    for args in (each.content for each in review.all_revisions if each.number == revision):
        if name := (email_in(args, review.schema) or {}).get("html"):
            body = f"{_EMAIL_START}{prose.inert_email(args[name])}"
            return HttpResponse(body, headers={"Content-Security-Policy": _EMAIL_POLICY})
    raise NotFound(_("This request has no HTML email."))


def _opened(actor: Actor, review_id: UUID, digest: str) -> tuple[str, bytes]:
    for reference in get_review(actor, review_id).files:
        if reference[REFERENCE] == digest and (file := File.objects.filter(pk=digest).first()):
            if (content := content_of(file)) is None:
                raise NotFound(_("The storage has lost this file. Please tell an admin."))
            return reference["name"], content
    raise NotFound(_("This request has no such file."))
