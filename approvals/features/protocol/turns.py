"""Whether an interrupt is the client's to answer and, if not, whose it is."""

from django.utils.text import capfirst

from approvals.accounts.actors import Actor
from approvals.domain.errors import Refusal
from approvals.features.protocol.interrupts import Interrupt
from approvals.models import Review
from approvals.reviews.decisions import callers, eligibility
from approvals.reviews.decisions.progress import progress_of
from sayso_client.shared.language import all_of, any_of


def is_their_turn(actor: Actor, interrupt: Interrupt) -> bool:
    """It only chooses what a page offers. The decision itself is checked as any other."""
    return all(_can_approve(actor, each) for each in interrupt.pending)


def waiting_for(interrupt: Interrupt) -> str:
    needed: dict[str, None] = {}
    for review in interrupt.pending:
        progress = progress_of(review)
        rules = [rule for rule, _count in progress.needed if rule.stage == progress.stage]
        needed |= dict.fromkeys(any_of(map(capfirst, rule.groups)) for rule in rules)
    return f"Waiting for {all_of(filter(None, needed)) or 'a reviewer'}"


def _can_approve(actor: Actor, review: Review) -> bool:
    if callers.rule_that_lets_answer(actor, review):
        return True
    try:
        eligibility.require_member(actor, review)
        eligibility.require_channel(actor, review.required)
        seat = eligibility.seat_to_approve(actor, review, progress_of(review))
    except Refusal:
        return False
    return not seat.factor and review.revision == 1
