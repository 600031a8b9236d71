"""A caller's `Command(resume=...)`, taken as their decisions on what they were shown."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from approvals.accounts.actors import Actor
from approvals.db.transactions import lazy_write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.features.protocol.interrupts import Interrupt, interrupts_of, waiting_for
from approvals.features.protocol.requests import Client
from approvals.features.protocol.sightings import SECONDS_TO_READ, has_had_time_to_read
from approvals.models import Review, Run
from approvals.reviews.decisions import callers, eligibility
from approvals.reviews.decisions import services as decisions
from sayso_client.dialects.base import Said
from sayso_client.shared import numbers
from sayso_client.shared.values import Json, JsonObject, is_same, loads

_ID = re.compile("[0-9a-f]{32}")
_NAME_IT = 'Name the interrupt, as in {"resume": {ID: VALUE}}.'
_AS_DECIDED = {
    DecisionType.APPROVE: ReviewStatus.APPROVED,
    DecisionType.REJECT: ReviewStatus.REJECTED,
}


def resume_run(*, client: Client, run: Run, value: Json) -> None:
    """Make all of its decisions, or none. The client must be one who may see the run."""
    actor, waiting = client.actor, interrupts_of(run)
    try:
        answers = _named(value, waiting) or [(_meant(client, run, waiting), value)]
        heard = [each for answer in answers for each in _decisions(actor, *answer)]
        with lazy_write_transaction():
            for review, said in heard:
                decisions.decide(
                    actor=actor,
                    review=review,
                    revision=1,
                    kind=said.type,
                    content=said.content,
                    message=said.message,
                )
    except Conflict as conflict:
        ids = [*filter(_ID.fullmatch, value)][:10] if isinstance(value, dict) else []
        named = Review.objects.filter(run__thread_id=run.thread_id, pk__in=ids)
        pending = [review for each in waiting for review in each.pending]
        pages = [each.get_absolute_url() for each in dict.fromkeys([*named, *pending])][:10]
        where = " ".join(map(client.link, pages or [run.get_absolute_url()]))
        raise Conflict(f"{conflict} See {where}") from None


def _named(value: Json, waiting: Sequence[Interrupt]) -> list[tuple[Interrupt, Json]]:
    if not (isinstance(value, dict) and all(map(_ID.fullmatch, value))):
        return []
    by_id = {each.id: each for each in waiting}
    if gone := value.keys() - by_id.keys():
        raise Conflict(f"The run is not waiting on the interrupt {min(gone)}.")
    return [(by_id[key], answer) for key, answer in value.items()]


def _meant(client: Client, run: Run, waiting: Sequence[Interrupt]) -> Interrupt:
    """Give the one interrupt that a resume without an id can have been meant for."""
    if not waiting:
        raise Conflict("The run is not waiting for a decision.")
    _require_theirs(client.actor, waiting[0])
    if len(waiting) > 1 or run.is_busy:
        raise Conflict(f"The run may be waiting on several interrupts. {_NAME_IT}")
    if not has_had_time_to_read(client, waiting[0].reviews[0].pause):
        raise Conflict(
            "A resume with no id counts only if this token was sent the interrupt at least "
            f"{SECONDS_TO_READ} seconds before. Read it, and send this again. Or: {_NAME_IT}"
        )
    return waiting[0]


def _require_theirs(actor: Actor, interrupt: Interrupt) -> None:
    for review in interrupt.pending:
        if not callers.rule_that_lets_answer(actor, review):
            try:
                eligibility.require_member(actor, review)
            except Forbidden as refusal:
                raise Forbidden(f"{waiting_for(interrupt)}. {refusal}") from None


def _as_typed(edit: JsonObject, proposed: JsonObject) -> JsonObject:
    """A chat page edits every value in a text box, and sends what is in it."""
    typed = dict(edit)
    for name, given in edit.items():
        if isinstance(given, str) and not isinstance(proposed.get(name), str | None):
            with suppress(ValueError):
                typed[name] = loads(given)
    return typed


def _decisions(actor: Actor, interrupt: Interrupt, value: Json) -> Iterator[tuple[Review, Said]]:
    _require_theirs(actor, interrupt)
    heard = interrupt.dialect.hear(value)
    if len(heard) != len(interrupt.reviews) or not all(heard):
        words = f"Give {len(interrupt.reviews)} decision(s), in the interrupt's own dialect."
        raise Invalid.field("command.resume", words)
    if not interrupt.shows_its_values:
        raise Conflict("The step would run with other values than the interrupt shows.")
    for review, said in zip(interrupt.reviews, filter(None, heard), strict=True):
        if review.revision != 1:
            raise Conflict("This has been edited or asked again, and a resume names no revision.")
        if review.follows_id and not review.is_question:
            raise Conflict("This has been asked before, and its page says what is different.")
        if said.type == DecisionType.EDIT and type(said.content) is type(review.proposed) is dict:
            said = replace(said, content=_as_typed(said.content, review.proposed))
        if review.is_described and said.type == DecisionType.EDIT:
            args = review.proposed | said.content
            is_edit = not numbers.read_alike(args, review.proposed)
            said = Said(DecisionType.EDIT, args) if is_edit else Said(DecisionType.APPROVE)
        _require_same_action(review, said)
        if review.status != _AS_DECIDED.get(said.type):
            yield review, said


def _require_same_action(review: Review, said: Said) -> None:
    if said.name not in (None, review.name):
        raise Invalid.field("command.resume", f"This is about {review.name}, and stays so.")
    states_values = said.type == DecisionType.APPROVE and said.content is not None
    if states_values and not is_same(said.content, review.proposed):
        raise Conflict("This accepts other values than those that are waiting.")
