"""What Sayso adds to django-allauth: no sign-up, and groups from single sign-on."""

import hashlib
import json
import logging
import re
import time
from typing import Any

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import ResetPasswordForm
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from approvals.accounts.people import SIGNED_IN_AT
from approvals.standalone import accounts
from approvals.web import errors
from sayso_client.shared.values import Json, JsonObject

logger = logging.getLogger(__name__)


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_login(self, request: HttpRequest, user: Any, **details: Any) -> HttpResponse | None:
        """A passkey alone would let someone in after the provider has shut them out."""
        is_the_providers = user.socialaccount_set.exists() and not user.has_usable_password()
        if is_the_providers and "sociallogin" not in (details.get("signal_kwargs") or {}):
            return errors.page(request, 403, _("This account signs in with single sign-on."))
        response: HttpResponse | None = super().pre_login(request, user, **details)
        return response

    def is_reauthentication_required(self, *, app: str, **more: Any) -> bool:
        if app.endswith("mfa"):  # A fresh sign-in is enough to add or remove a second factor.
            age = time.time() - self.request.session.get(SIGNED_IN_AT, 0)
            if age < app_settings.REAUTHENTICATION_TIMEOUT:
                return False
        return bool(super().is_reauthentication_required(app=app, **more))

    def get_reauthentication_methods(self, user: Any) -> list[dict[str, str]]:
        """Someone with no password, and no factor yet, can only sign in afresh."""
        again = {
            "id": "sign_in",
            "description": _("Sign in again"),
            "url": reverse("sign_in_again"),
        }
        return super().get_reauthentication_methods(user) or [again]

    def set_password(self, user: Any, password: str) -> None:
        accounts.set_own_password(user=user, password=password)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """allauth's own key holds the Host header, which whoever is guessing can vary."""
        name: str = credentials.get("username") or credentials.get("email", "")
        return name.upper().casefold()  # PostgreSQL finds a user by the name in capitals.


class ResetForm(ResetPasswordForm):  # type: ignore[misc]
    users: list[Any]

    def clean_email(self) -> str:
        """A password would let someone in after the provider has shut them out."""
        email: str = super().clean_email()
        current = (user for user in self.users if user.email.lower() == email.lower())
        self.users = [user for user in current if not user.socialaccount_set.exists()]
        return email


class SingleSignOn(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        """The last hook before allauth looks the account up, which it would do by `sub` alone."""
        account = sociallogin.account
        issuer = account.extra_data.get("id_token", {}).get("iss") or settings.SAYSO_OIDC_ISSUER
        # Hashed, because the two together may not fit the column.
        key = json.dumps([issuer.rstrip("/"), account.uid])
        account.uid = hashlib.sha256(key.encode()).hexdigest()
        return super().populate_user(request, sociallogin, data)

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """The provider's word on a person's groups replaces Sayso's, unless those are manual."""
        given = sociallogin.account.extra_data
        claims = {**given.get("id_token", {}), **given.get("userinfo", {})}
        groups, is_manual = _groups(claims), settings.SAYSO_OIDC_GROUPS == "manual"
        admins, auditors = settings.SAYSO_OIDC_ADMIN_GROUP, settings.SAYSO_OIDC_AUDITOR_GROUP
        if not groups and _has_overage(claims) and (admins or auditors or not is_manual):
            raise ImmediateHttpResponse(_overage_page(request))
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        user = accounts.admit_from_provider(
            user=sociallogin.user if sociallogin.is_existing else None,
            name=re.sub(r"[^\w.@+-]", "_", name)[:140],
            email=_email(claims),
            groups=None if is_manual else groups,
            admin=_is_among(admins, groups),
            auditor=_is_among(auditors, groups),
        )
        sociallogin.state["process"] = "login"  # Never attach it to whoever is signed in.
        if not sociallogin.is_existing:
            sociallogin.connect(request, user)


class ProviderErrorMiddleware(MiddlewareMixin):
    """allauth catches a failure to reach the provider on the way back, but not on the way there."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        view = request.resolver_match and request.resolver_match.url_name
        if view != "openid_connect_login" or not isinstance(error, OSError):
            return None
        logger.error("The provider at SAYSO_OIDC_ISSUER could not be read.", exc_info=error)
        message = _(
            "The sign-on provider could not be reached. "
            "Try again, or ask an admin to check SAYSO_OIDC_ISSUER."
        )
        return errors.page(request, 502, message)


def _is_among(group: str, groups: list[str]) -> bool | None:
    return group.lstrip("/").casefold() in map(str.casefold, groups) if group else None


def _has_overage(claims: JsonObject) -> bool:
    """Past 200 groups, Microsoft Entra ID sends one of these in place of the list."""
    elsewhere = [*(claims.get("_claim_names") or ()), *["groups"] * bool(claims.get("hasgroups"))]
    return settings.SAYSO_OIDC_GROUPS_CLAIM in elsewhere


def _overage_page(request: HttpRequest) -> HttpResponse:
    """Keeping their old groups would let someone approve after the provider has removed them."""
    logger.warning("A sign-in was refused: the provider sent a group overage and no groups.")
    message = _(
        "You are in too many groups for the sign-on provider to list them (a group overage). "
        "Ask an admin to have it send only the groups that are assigned to Sayso."
    )
    return errors.page(request, 403, message)


def _groups(claims: JsonObject) -> list[str]:
    """The claim's name may be a path, such as `realm_access.roles`."""
    found: Json = claims
    name = settings.SAYSO_OIDC_GROUPS_CLAIM
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    names = found if isinstance(found, list) else [found]
    return [each.strip().lstrip("/") for each in names if isinstance(each, str)]


def _email(claims: JsonObject) -> str:
    try:
        validate_email(email := str(claims.get("email", "")))
    except ValidationError:
        return ""
    is_unverified = claims.get("email_verified") in (False, "false")
    return "" if is_unverified or len(email) >= 255 else email
