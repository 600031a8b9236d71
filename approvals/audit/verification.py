"""Checking the audit trail against its own hashes, and against what was signed."""

from dataclasses import dataclass, field

from approvals.audit import heads
from approvals.audit.chain import sealed_events
from approvals.audit.keys import trusted_keys
from approvals.audit.redactions import Redactions
from approvals.domain.errors import Conflict
from approvals.domain.signatures import PublicKeys
from approvals.models import AuditEvent
from approvals.models.audit import ERASURE, FIRST_HASH
from sayso_client.shared.values import JsonObject


@dataclass
class Chain:
    """What has been checked so far."""

    count: int = 0
    head: str = FIRST_HASH
    signed: int = 0
    """The number of the last event that a signature covers."""
    redacted: dict[int, int] = field(default_factory=dict)
    """The number of each redacted event's erasure, by its own."""


def verify(*, earlier_head: str | None = None, keys: PublicKeys | None = None) -> Chain:
    """Check every event, or say where the chain breaks."""
    keys = keys or trusted_keys()
    signed = heads.signed_heads(keys)
    chain = _walk(Chain(signed=max((h["number"] for h in signed.values()), default=0)), keys)
    _require_heads(signed)
    wanted = (earlier_head or FIRST_HASH).strip().lower()
    if wanted != FIRST_HASH and not AuditEvent.objects.filter(hash=wanted).exists():
        raise Conflict("The chain does not hold that head: its end was cut off or rewritten.")
    return chain


def verify_unsigned(keys: PublicKeys) -> Chain:
    """Check the events since the last signed head, so that no rewritten history is ever signed."""
    last = last_signed(keys)
    return _walk(Chain(last["number"], last["hash"], last["number"]) if last else Chain(), keys)


def last_signed(keys: PublicKeys) -> JsonObject | None:
    """Give the latest signed head. Refuse if the chain no longer holds it."""
    _require_heads(signed := heads.signed_heads(keys))
    return max(signed.values(), key=lambda head: head["number"], default=None)


def _walk(chain: Chain, keys: PublicKeys) -> Chain:
    redactions, start = Redactions(keys), chain.count
    try:
        for event in sealed_events().filter(number__gte=start + bool(start)).iterator():
            number = chain.count + 1
            if event.number != number or event.previous_hash != chain.head:
                raise _broken(number, "is missing or out of place")
            if not redactions.is_intact(event):
                raise _broken(number, "was altered")
            if event.erased_by:
                chain.redacted[number] = event.erased_by
            if event.action == ERASURE:
                _require_kept_to(event, chain, redactions, start)
            chain.count, chain.head = number, event.hash
    except (ValueError, AttributeError):  # SQLite gives None for a time that it cannot read.
        raise _broken(chain.count + 1, "cannot be read") from None
    return chain


def _require_kept_to(erasure: AuditEvent, chain: Chain, redactions: Redactions, start: int) -> None:
    if not redactions.is_signed(erasure):
        raise _broken(erasure.number, "is an erasure that no recorded key has signed")
    for number in (each["number"] for each in erasure.details["events"]):
        if number > start and chain.redacted.get(number, 0) < erasure.number:
            raise _broken(number, "was put back as it was before an erasure")


def _require_heads(signed: dict[str, JsonObject]) -> None:
    for name, head in signed.items():
        if not AuditEvent.objects.filter(number=head["number"], hash=head["hash"]).exists():
            restored = " If a backup was restored, delete that file." * (heads.FILE in name)
            raise Conflict(
                f"The chain is broken: it does not hold {name}, so the events up to "
                f"{head['number']} were cut off or rewritten.{restored}"
            )


def _broken(number: int, how: str) -> Conflict:
    return Conflict(f"The chain is broken: event {number} {how}.")
