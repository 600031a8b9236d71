"""A review's files. Only a picture that Sayso has drawn itself is ever shown by the browser."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.domain import drawing, visible
from approvals.domain.errors import NotFound
from approvals.domain.files import REFERENCE
from approvals.evidence.files import content_of
from approvals.models import File
from approvals.reviews.queries import get_review
from approvals.web.pages import page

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


def _opened(actor: Actor, review_id: UUID, digest: str) -> tuple[str, bytes]:
    for reference in get_review(actor, review_id).files:
        if reference[REFERENCE] == digest and (file := File.objects.filter(pk=digest).first()):
            if (content := content_of(file)) is None:
                raise NotFound(_("The storage has lost this file. Please tell an admin."))
            return reference["name"], content
    raise NotFound(_("This request has no such file."))
