"""Authenticator codes and passkeys, given at the moment of an approval.

django-allauth keeps them. It is imported late, because a host project need not have it.
"""

import json
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from django.apps import apps
from django.core import signing
from django.core.exceptions import ValidationError

from approvals.domain.errors import Invalid
from approvals.domain.language import gettext as _
from approvals.domain.passkeys import challenge_for
from approvals.domain.rules.rule import Rule
from approvals.domain.states import Factor
from approvals.domain.values import JsonObject
from approvals.models import Confirmation

_LASTS = timedelta(minutes=15)


def supported() -> set[str]:
    """Give allauth's names for the kinds that this installation offers."""
    if not apps.is_installed("allauth.mfa"):
        return set()
    from allauth.mfa import app_settings

    return {"totp", "webauthn"} & set(app_settings.SUPPORTED_TYPES)


def accepted_for(factor: str) -> set[str]:
    return supported() - ({"totp"} if factor == Factor.PASSKEY else set())


def why_unavailable(rule: Rule) -> str:
    if not rule.confirm or accepted_for(rule.confirm):
        return ""
    if supported():
        return _('A rule with confirm: passkey needs "webauthn" in MFA_SUPPORTED_TYPES.')
    return _(
        "A rule with confirm needs django-allauth, which keeps people's codes and passkeys. "
        'This project does not have "allauth.mfa" in INSTALLED_APPS.'
    )


def held_by(user: Any, factor: str) -> set[str]:
    """Give the kinds that this person has set up, and that would do."""
    if not (kinds := accepted_for(factor)):
        return set()
    return set(_authenticators(user).filter(type__in=kinds).values_list("type", flat=True))


@dataclass(frozen=True)
class Challenge:
    user: Any
    subject: str
    nonce: str

    @classmethod
    def new(cls, user: Any, subject: str) -> Self:
        return cls(user, subject, secrets.token_hex(16))

    @classmethod
    def from_ticket(cls, user: Any, ticket: str) -> Self:
        try:
            subject, nonce = signing.loads(ticket, salt=f"{__name__}:{user.pk}", max_age=_LASTS)
        except signing.BadSignature:
            raise Invalid.field("code", _("That took too long. Confirm again.")) from None
        return cls(user, subject, nonce)

    @property
    def ticket(self) -> str:
        """For the form to send back."""
        return signing.dumps([self.subject, self.nonce], salt=f"{__name__}:{self.user.pk}")

    def passkey_options(self) -> JsonObject:
        return dict(self._begin()[0])

    def met_by_passkey(self, credential: str) -> Confirmation:
        from allauth.mfa.webauthn.internal import auth
        from fido2 import cbor
        from fido2.utils import websafe_encode
        from fido2.webauthn import AuthenticationResponse

        server, own = auth.get_server(), auth.get_credentials(self.user)
        try:
            response = AuthenticationResponse.from_dict(json.loads(credential))
            used = server.authenticate_complete(self._begin()[1], own, response)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise Invalid.field("code", _("That passkey was not accepted. Try again.")) from None
        signed = response.response
        parts = {
            "credential_id": used.credential_id,
            "public_key": cbor.encode(used.public_key),
            "authenticator_data": signed.authenticator_data,
            "client_data": signed.client_data,
            "signature": signed.signature,
        }
        assertion = {name: websafe_encode(bytes(part)) for name, part in parts.items()}
        return self._met(Factor.PASSKEY, assertion)

    def met_by_code(self, code: str) -> Confirmation:
        """allauth takes each code once, and throttles guesses. Recovery codes do not count."""
        from allauth.mfa.base.internal.flows import check_rate_limit

        try:
            forgive = check_rate_limit(self.user)
        except ValidationError as error:
            raise Invalid.field("code", error.messages[0]) from None
        apps_held = _authenticators(self.user).filter(type__in=supported() & {"totp"})
        if not any(each.wrap().validate_code("".join(code.split())) for each in apps_held):
            raise Invalid.field("code", _("That code is wrong or used. Try the next one."))
        forgive()
        return self._met(Factor.SECOND_FACTOR, {})

    def _begin(self) -> Any:
        from allauth.mfa.webauthn.internal import auth
        from fido2.webauthn import UserVerificationRequirement

        return auth.get_server().authenticate_begin(
            auth.get_credentials(self.user),
            user_verification=UserVerificationRequirement.PREFERRED,
            challenge=challenge_for(self.subject, self.nonce),
        )

    def _met(self, factor: Factor, assertion: JsonObject) -> Confirmation:
        return Confirmation(
            subject=self.subject, nonce=self.nonce, factor=factor, assertion=assertion
        )


def _authenticators(user: Any) -> Any:
    from allauth.mfa.models import Authenticator

    return Authenticator.objects.filter(user=user)
