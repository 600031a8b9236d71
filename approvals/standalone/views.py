"""The pages about accounts that allauth does not have."""

from typing import Any
from urllib.parse import urlencode

from allauth.mfa.base import views as mfa
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts import factors
from approvals.accounts.actors import Actor
from approvals.accounts.people import everyone
from approvals.reviews import changes
from approvals.reviews.changes.accounts import RemoveSecondFactor
from approvals.web import errors
from approvals.web.confirmations import RETURN_KEY
from approvals.web.pages import admin_page, page, personal


@require_http_methods(["GET", "HEAD", "POST"])
@page
@personal
def sign_in_again(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method != "POST":
        return render(request, "account/sign_in_again.html")
    way_back = request.session.get(RETURN_KEY)
    logout(request)
    request.session[RETURN_KEY] = way_back
    query = urlencode({"next": request.GET.get("next") or reverse("mfa_index"), "again": 1})
    return redirect(f"{reverse('account_login')}?{query}")


class SecondStep(mfa.AuthenticateView):  # type: ignore[misc]
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        """allauth offers a security key to everyone."""
        context: dict[str, Any] = super().get_context_data(**kwargs)
        held = self.stage.login.user.authenticator_set.values_list("type", flat=True)
        return context | {"MFA_SUPPORTED_TYPES": list(held)}


def second_factors(request: HttpRequest) -> HttpResponse:
    """Whoever came to set one up for a request goes back to it once they have."""
    way_back = request.user.is_authenticated and request.session.get(RETURN_KEY)
    if way_back and factors.held_by(request.user, way_back["factor"]):
        return redirect(request.session.pop(RETURN_KEY)["url"])
    response: HttpResponse = mfa.index(request)
    return response


def no_password(request: HttpRequest) -> HttpResponse:
    return errors.page(
        request, 403, _("This account has no password. Ask an admin how to choose one.")
    )


@require_POST
@admin_page
def remove_second_factor(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    change = RemoveSecondFactor(person=str(get_object_or_404(everyone(), pk=pk).pk))
    return redirect(
        changes.submit(actor=actor, change=change) or reverse("approvals:person", args=[pk])
    )
