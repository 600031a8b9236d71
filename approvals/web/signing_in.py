"""What Sayso adds to django-allauth: no sign-up, and groups from single sign-on."""

import re
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import ResetPasswordForm
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.http import HttpRequest

from approvals.domain.values import Json, JsonObject
from approvals.services import accounts


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: Any, password: str) -> None:
        accounts.set_own_password(user=user, password=password)


class ResetForm(ResetPasswordForm):  # type: ignore[misc]
    users: list[Any]

    def clean_email(self) -> str:
        """A password would let someone in after the provider has shut them out."""
        email: str = super().clean_email()
        current = (user for user in self.users if user.email.lower() == email.lower())
        self.users = [user for user in current if not user.socialaccount_set.exists()]
        return email


class SingleSignOn(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """The provider's word on a person's groups replaces Sayso's, at every sign-in."""
        given = sociallogin.account.extra_data
        claims = {**given.get("id_token", {}), **given.get("userinfo", {})}
        groups, admins = _groups(claims), settings.SAYSO_OIDC_ADMIN_GROUP.lstrip("/").casefold()
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        user = accounts.admit_from_provider(
            user=sociallogin.user if sociallogin.is_existing else None,
            name=re.sub(r"[^\w.@+-]", "_", name)[:140],
            email=_email(claims),
            groups=groups,
            admin=admins in map(str.casefold, groups) if admins else None,
        )
        sociallogin.state["process"] = "login"  # Never attach it to whoever is signed in.
        if not sociallogin.is_existing:
            sociallogin.connect(request, user)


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
    return (
        email if claims.get("email_verified") not in (False, "false") and len(email) < 255 else ""
    )
