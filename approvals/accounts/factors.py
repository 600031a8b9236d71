"""Authenticator codes and passkeys, given at the moment of an approval.

django-allauth keeps them. It is imported late, because a host project need not have it.
"""

import json
import secrets
import string
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from django.apps import apps
from django.core import signing
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals import audit
from approvals.accounts.actors import Actor, require_authority
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Invalid
from approvals.domain.passkeys import challenge_for
from approvals.domain.states import Factor
from approvals.models import Confirmation, UsedCode
from approvals.policy.rule import Rule
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject

_LASTS = timedelta(minutes=15)
_CODES_ARE_KEPT = timedelta(hours=1)
"""Far longer than any is valid."""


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


def kinds_of(user: Any) -> list[str]:
    return sorted(_authenticators(user).values_list("type", flat=True))


@write_transaction()
def remove_second_factor(*, actor: Actor, user: Any) -> None:
    """For someone who has lost both their phone and their recovery codes."""
    require_authority(actor)
    if _authenticators(user).delete()[0]:
        audit.record("user.second_factor_removed", actor, user=user.get_username())


@dataclass(frozen=True)
class Challenge:
    user: Any
    subject: str
    nonce: str
    factor: str
    """The least that will do."""

    @classmethod
    def new(cls, user: Any, subject: str, factor: str) -> Self:
        return cls(user, subject, secrets.token_hex(16), factor)

    @classmethod
    def from_ticket(cls, user: Any, ticket: str) -> Self:
        try:
            salt = f"{__name__}:{user.pk}"
            subject, nonce, factor = signing.loads(ticket, salt=salt, max_age=_LASTS)
        except (signing.BadSignature, ValueError):
            raise Invalid.field("code", _("That took too long. Confirm again.")) from None
        return cls(user, subject, nonce, factor)

    @property
    def ticket(self) -> str:
        """For the form to send back."""
        return signing.dumps(
            [self.subject, self.nonce, self.factor], salt=f"{__name__}:{self.user.pk}"
        )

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
            words = _("That passkey was not accepted. It must check your PIN, finger or face.")
            words = (
                words
                if self.factor == Factor.PASSKEY
                else _("That passkey was not accepted. Try again.")
            )
            raise Invalid.field("code", words) from None
        signed = response.response
        parts = {
            "credential_id": used.credential_id,
            "public_key": cbor.encode(used.public_key),
            "authenticator_data": signed.authenticator_data,
            "client_data": signed.client_data,
            "signature": signed.signature,
        }
        assertion = {name: websafe_encode(bytes(part)) for name, part in parts.items()}
        # A key that was only touched shows that someone has it, as a code does, and not who.
        is_verified = signed.authenticator_data.is_user_verified()
        return self._met(Factor.PASSKEY if is_verified else Factor.SECOND_FACTOR, assertion)

    def met_by_code(self, code: str) -> Confirmation:
        """allauth throttles guesses. Recovery codes do not count."""
        from allauth.mfa.base.internal.flows import check_rate_limit

        try:
            forgive = check_rate_limit(self.user)
        except ValidationError as error:
            raise Invalid.field("code", error.messages[0]) from None
        apps_held = _authenticators(self.user).filter(type__in=supported() & {"totp"})
        digits = "".join(each for each in code if each in string.digits)
        is_right = any(each.wrap().validate_code(digits) for each in apps_held)
        if not (is_right and _use_up(self.user, digits)):
            raise Invalid.field("code", _("That code is wrong or used. Try the next one."))
        forgive()
        return self._met(Factor.SECOND_FACTOR, {})

    def _begin(self) -> Any:
        from allauth.mfa.webauthn.internal import auth
        from fido2.webauthn import UserVerificationRequirement

        is_required = self.factor == Factor.PASSKEY  # fido2 then checks the device's flag as well.
        verification = UserVerificationRequirement("required" if is_required else "preferred")
        return auth.get_server().authenticate_begin(
            auth.get_credentials(self.user),
            user_verification=verification,
            challenge=challenge_for(self.subject, self.nonce),
        )

    def _met(self, factor: Factor, assertion: JsonObject) -> Confirmation:
        return Confirmation(
            subject=self.subject, nonce=self.nonce, factor=factor, assertion=assertion
        )


@write_transaction()
def _use_up(user: Any, code: str) -> bool:
    """allauth notes used codes only in the cache, which may be culled or be one process's own."""
    UsedCode.objects.filter(used_at__lt=timezone.now() - _CODES_ARE_KEPT).delete()
    key = salted_hmac(__name__, f"{user.pk}:{code}", algorithm="sha256").hexdigest()
    return UsedCode.objects.get_or_create(key=key)[1]


def _authenticators(user: Any) -> Any:
    from allauth.mfa.models import Authenticator

    return Authenticator.objects.filter(user=user)
