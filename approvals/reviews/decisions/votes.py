"""Casting a vote, on a review or on a retry: whose it is, and how the voter proved it."""

from typing import Any

from approvals.accounts.actors import Actor
from approvals.domain.errors import Conflict, Forbidden, Unconfirmed
from approvals.domain.states import Channel, Factor, strength
from approvals.models import Confirmation, Review
from approvals.reviews.decisions.eligibility import Seat
from sayso_client.shared.language import gettext as _


def subject_of(review: Review) -> str:
    """What a confirmation is for: these values, in this revision of this review."""
    return f"{review.id}:{review.revision}:{review.current.digest}"


def require_browser(actor: Actor, factor: str) -> None:
    if factor and actor.channel != Channel.WEB:
        raise Forbidden("A rule asks for a second factor, so this is decided only in the browser.")


def fields_for(
    actor: Actor, seat: Seat, subject: str, factor: str, given: Confirmation | None
) -> dict[str, Any]:
    """Give the fields of the vote, and use up its confirmation. `given` has been verified."""
    fields = {"user": actor.user, "on_behalf_of": seat.principal, "stage": seat.stage}
    if not factor:
        return fields
    require_browser(actor, factor)
    if given is None or given.subject != subject or strength(given.factor) < strength(factor):
        words = (
            _("Confirm with your passkey.")
            if factor == Factor.PASSKEY
            else _("Confirm with an authenticator code or a passkey.")
        )
        raise Unconfirmed(words, factor=factor, subject=subject)
    if Confirmation.objects.filter(nonce=given.nonce).exists():
        raise Conflict(_("That confirmation has already been used."))
    given.save(force_insert=True)
    return fields | {"confirmed_with": given.factor, "confirmation": given}


def audited(fields: dict[str, Any]) -> dict[str, object]:
    """Give what the audit trail says of a vote, beyond the usual."""
    principal, confirmation = fields["on_behalf_of"], fields.get("confirmation")
    details = {
        "on_behalf_of": principal and principal.get_username(),
        "stage": fields["stage"] > 1 and fields["stage"],
        "confirmed_with": fields.get("confirmed_with"),
        "nonce": confirmation and confirmation.nonce,
    }
    return {name: value for name, value in details.items() if value}
