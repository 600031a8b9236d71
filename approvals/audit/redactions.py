"""The signed event of an erasure, which alone accounts for a record that was changed."""

from collections.abc import Sequence

from django.utils import timezone

from approvals.accounts.actors import Actor
from approvals.audit.events import record_and_seal
from approvals.audit.keys import signing_key
from approvals.domain import signatures
from approvals.domain.signatures import PublicKeys
from approvals.models import AuditEvent, Revision
from approvals.models.audit import ERASURE
from sayso_client.shared.values import JsonObject, digest

_TYPE = "sayso.erasure"


def record_erasure(
    actor: Actor, events: Sequence[AuditEvent], records: Sequence[JsonObject], **counts: int
) -> int:
    """Save the events' new details, which the database allows only once this event lists them."""
    listed = [{"number": e.number, "hash": e.hash, "digest": e.expected_hash()} for e in events]
    contents = {"by": str(actor), "at": timezone.now(), "events": listed, "records": records}
    statement = signatures.signed(_TYPE, contents | counts, signing_key())
    number = record_and_seal(ERASURE, actor, statement).number
    for event in events:
        event.erased_by = number
        event.save(update_fields=["details", "erased_by"])
    return number


class Redactions:
    """Tells whether records are as they were written, or as a signed erasure left them."""

    def __init__(self, keys: PublicKeys) -> None:
        self._keys = keys
        self._listed: dict[int, set[tuple[object, ...]]] = {}

    def is_intact(self, event: AuditEvent) -> bool:
        if event.erased_by is None:
            return event.hash == event.expected_hash()
        return (event.number, event.hash, event.expected_hash()) in self._of(event.erased_by)

    def is_intact_revision(self, revision: Revision) -> bool:
        found = digest(revision.content)
        if revision.erased_by is None:
            return found == revision.digest
        return ("revision", str(revision.pk), found) in self._of(revision.erased_by)

    def is_signed(self, erasure: AuditEvent) -> bool:
        return signatures.is_signed(erasure.details, _TYPE, self._keys)

    def _of(self, number: int) -> set[tuple[object, ...]]:
        if number not in self._listed:
            listed: set[tuple[object, ...]] = set()
            erasure = AuditEvent.objects.filter(pk=number, action=ERASURE).first()
            if erasure and self.is_signed(erasure):
                listed |= {(e["number"], e["hash"], e["digest"]) for e in erasure.details["events"]}
                listed |= {(r["table"], r["id"], r["digest"]) for r in erasure.details["records"]}
            self._listed[number] = listed
        return self._listed[number]
