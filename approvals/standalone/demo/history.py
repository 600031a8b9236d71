"""Made-up decisions, so that the demo has something to suggest."""

import random

from approvals.accounts.actors import OPERATOR, Actor
from approvals.accounts.users import add_user
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel, DecisionType, ReviewKind
from approvals.models import Agent, Review
from approvals.reviews.decisions.services import decide
from approvals.reviews.posting import post_review
from sayso_client.dialects import Request

AGENT = "sample-shop"
_SMALL, _LARGE = 160, 20
_SCHEMA = {
    "type": "object",
    "properties": {
        "order": {"type": "integer"},
        "amount": {"type": "integer", "x-money": {"currency": "EUR"}},
    },
}


@write_transaction()
def make_up() -> None:
    """People agree with every small refund, and refuse every third of the larger ones."""
    reviewer = Actor(Channel.API, user=add_user(actor=OPERATOR, name="sample-reviewer"))
    pick = random.Random(0)
    amounts = [pick.randint(500, 5_000) for _ in range(_SMALL)]
    amounts += [pick.randint(6_000, 15_000) for _ in range(_LARGE)]
    for number, amount in enumerate(amounts):
        is_refused = number >= _SMALL and number % 3 == 0
        decide(
            actor=reviewer,
            review=_ask(amount),
            revision=1,
            kind=DecisionType.REJECT if is_refused else DecisionType.APPROVE,
            message="Sample: more than the order was worth." * is_refused,
        )


def ask_until_one_waits() -> None:
    for _ in range(100):
        if _ask(random.randint(500, 2_000)).is_pending:
            return


def _ask(amount: int) -> Review:
    agent = Agent.objects.get_or_create(name=AGENT)[0]
    request = Request(
        kind=ReviewKind.ACTION,
        allowed=[DecisionType.APPROVE, DecisionType.EDIT],
        name="sample_refund",
        content={"order": 90_000 + agent.reviews.count(), "amount": amount},
        schema=_SCHEMA,
        summary="Sample: refund {amount} on order {order}",
    )
    return post_review(actor=Actor(Channel.COMMAND, agent=agent), request=request)
