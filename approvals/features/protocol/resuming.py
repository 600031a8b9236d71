"""A caller's `Command(resume=...)`, taken as their decisions on what they were shown."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from approvals.accounts.actors import Actor
from approvals.db.transactions import lazy_write_transaction
from approvals.domain.errors import Conflict, Invalid
from approvals.domain.states import DecisionType, ReviewStatus
from approvals.features.protocol.interrupts import Interrupt, interrupts_among, with_pauses
from approvals.models import Review, Run
from approvals.reviews.decisions import callers, eligibility
from approvals.reviews.decisions import services as decisions
from approvals.reviews.runs.queries import started
from sayso_client.dialects.base import Said
from sayso_client.shared import numbers
from sayso_client.shared.values import Json, digest, is_same

_ID = re.compile("[0-9a-f]{32}")
_NAME_IT = 'Name the interrupt, as in {"resume": {ID: VALUE}}.'
_AS_DECIDED = {
    DecisionType.APPROVE: ReviewStatus.APPROVED,
    DecisionType.REJECT: ReviewStatus.REJECTED,
}


def resume_run(*, actor: Actor, run: Run, value: Json, link: Callable[[str], str]) -> None:
    """Make all of its decisions, or none. The actor must be one who may see the run."""
    # Its starter knows that the thread's earlier runs are over. Anyone else may be late for one.
    scope = {"run": run} if started(actor, run) else {"run__thread_id": run.thread_id}
    reviews = list(with_pauses(Review.objects.filter(**scope)))
    waiting = interrupts_among(reviews)
    try:
        answers = _named(value, waiting) or [(_meant(actor, run, value, waiting, reviews), value)]
        said = [each for answer in answers for each in _decisions(actor, *answer)]
        _decide(actor, said, digest(value))
    except Conflict as conflict:
        named = [each for each in reviews if isinstance(value, dict) and each.id.hex in value]
        pending = [review for each in waiting for review in each.pending]
        pages = [each.get_absolute_url() for each in dict.fromkeys([*named, *pending])][:10]
        where = " ".join(map(link, pages or [run.get_absolute_url()]))
        raise Conflict(f"{conflict} See {where}") from None


def _named(value: Json, waiting: Sequence[Interrupt]) -> list[tuple[Interrupt, Json]]:
    if not (isinstance(value, dict) and all(map(_ID.fullmatch, value))):
        return []
    by_id = {each.id: each for each in waiting}
    if gone := value.keys() - by_id.keys():
        raise Conflict(f"The run is not waiting on the interrupt {min(gone)}.")
    return [(by_id[key], answer) for key, answer in value.items()]


def _meant(
    actor: Actor, run: Run, value: Json, waiting: Sequence[Interrupt], reviews: Sequence[Review]
) -> Interrupt:
    """Give the one interrupt that a resume without an id can have been meant for."""
    if not waiting:
        raise Conflict("The run is not waiting for a decision.")
    _require_theirs(actor, waiting[0])
    if len(waiting) > 1 or run.is_busy:
        raise Conflict(f"The run may be waiting on several interrupts. {_NAME_IT}")
    earlier = [r for r in reviews if r.closed_at and not (r.automatic or r in waiting[0].reviews)]
    if digest(value) in {each.pause.resumed_with for each in earlier}:
        raise Conflict(f"This very resume has decided an earlier pause. {_NAME_IT}")
    earlier.sort(key=lambda review: review.closed_at or review.created_at, reverse=True)
    if any(_fits(value, each) for each in takewhile(lambda r: not _resumed(actor, r), earlier)):
        raise Conflict(f"This may be meant for an earlier pause, which is over. {_NAME_IT}")
    return waiting[0]


def _resumed(actor: Actor, review: Review) -> bool:
    own = (d.user == actor.user and (d.user or d.caller) for d in review.all_decisions)
    return bool(review.pause.resumed_with) and any(own)


def _fits(value: Json, review: Review) -> bool:
    return any(review.pause.adapter.hear(value))


def _require_theirs(actor: Actor, interrupt: Interrupt) -> None:
    for review in interrupt.pending:
        if not callers.rule_that_lets_answer(actor, review):
            eligibility.require_member(actor, review)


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


@lazy_write_transaction()
def _decide(actor: Actor, said: Sequence[tuple[Review, Said]], resumed_with: str) -> None:
    for seen, each in said:
        review = decisions.decide(
            actor=actor,
            review=seen,
            revision=1,
            kind=each.type,
            content=each.content,
            message=each.message,
        )
        review.pause.change(resumed_with=resumed_with)
