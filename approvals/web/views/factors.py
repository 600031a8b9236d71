"""Leading someone to set up a second factor, and remembering the way back."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts import factors
from approvals.accounts.actors import Actor
from approvals.domain.errors import NotFound
from approvals.domain.states import Factor
from approvals.reviews.queries import get_review
from approvals.web.confirmations import RETURN_KEY
from approvals.web.pages import page


@require_safe
@page
def set_up(request: HttpRequest, actor: Actor, review_id: UUID) -> HttpResponse:
    back, factor = get_review(actor, review_id).get_absolute_url(), request.GET.get("factor", "")
    if factor not in list(Factor) or factors.held_by(actor.user, factor):
        return redirect(back)
    try:
        url = reverse("mfa_add_webauthn" if factor == Factor.PASSKEY else "mfa_index")
    except NoReverseMatch:
        words = _("A rule asks for a second factor, which this server cannot check.")
        raise NotFound(words) from None
    request.session[RETURN_KEY] = {"url": back, "factor": factor}
    return redirect(url)
