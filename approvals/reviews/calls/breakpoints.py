"""Holding a node's output at a breakpoint that comes after it."""

from dataclasses import dataclass
from uuid import UUID

from approvals.db.transactions import write_transaction
from approvals.domain.states import ReviewStatus, StepKind
from approvals.models import Pause
from approvals.reviews.opening import Place, note_call, open_in_run
from approvals.reviews.queries import in_run
from approvals.reviews.runs import lifecycle
from sayso_client.dialects import Request
from sayso_client.shared.values import JsonObject, changed_fields


@dataclass(frozen=True)
class HeldOutput:
    output: bytes
    status: ReviewStatus
    edits: JsonObject


def held_output(*, run_id: UUID, key: str) -> HeldOutput | None:
    """Give what the node returned before it paused, so that it need not run again."""
    review = in_run(run_id).filter(pause__key=key).order_by("created_at").last()
    if review is None or review.pause.held_output is None:
        return None
    if review.pause.superseded:  # Its decision was taken back, and is asked for again.
        return HeldOutput(bytes(review.pause.held_output), ReviewStatus.WITHDRAWN, {})
    first, latest = review.all_revisions[0].unmasked, review.current.unmasked
    edits = {name: latest[name] for name in changed_fields(first, latest)}
    return HeldOutput(bytes(review.pause.held_output), ReviewStatus(review.status), edits)


@write_transaction()
def hold_output(
    *, run_id: UUID, attempt: UUID, place: Place, request: Request, output: bytes
) -> None:
    run = lifecycle.lock_for_attempt(run_id, attempt)
    if not run.pauses.filter(key=place.key, superseded=False).exists():
        call = note_call(run, place.key, StepKind.QUESTION, request)
        open_in_run(run, place, request, call, Pause(held_output=output))
