"""Adding and removing second factors, which is audited."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.webauthn.forms import AddWebAuthnForm
from django.dispatch import receiver
from django.utils.translation import gettext

from approvals import audit
from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel

_KINDS = {"totp": "authenticator app", "webauthn": "passkey"}


class Factors(DefaultMFAAdapter):  # type: ignore[misc]
    def get_public_key_credential_rp_entity(self) -> dict[str, str]:
        return {**super().get_public_key_credential_rp_entity(), "name": "Sayso"}


class PasskeyForm(AddWebAuthnForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        signs_in = self.fields["passwordless"]
        signs_in.initial, signs_in.help_text = True, ""
        signs_in.label = gettext("Let it sign me in without a password")


@receiver([signals.authenticator_added, signals.authenticator_removed])
def _audit(signal: object, user: Any, authenticator: Any, **_: object) -> None:
    if kind := _KINDS.get(authenticator.type):
        change = "added" if signal is signals.authenticator_added else "removed"
        with write_transaction():
            actor, name = Actor(Channel.WEB, user=user), user.get_username()
            audit.record(f"user.second_factor_{change}", actor, user=name, kind=kind)
