"""`audit verify` finds a row of the register that was changed in the database."""

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import connection

from approvals.models import Agent, Decision, Effect, Review, Revision
from tests.support.proof import command, paid


def delete_it():
    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        for table in ("effect", "decision", "revision", "review_groups", "mention", "review"):
            cursor.execute(f"DELETE FROM approvals_{table}")


FORGERIES = {
    "amount": lambda: Revision.objects.update(content={"amount": 1, "currency": "EUR"}),
    "total": lambda: Review.objects.update(payment=["1.00", "EUR", True]),
    "approver": lambda: Decision.objects.update(user=User.objects.create(username="ghost")),
    "channel": lambda: Decision.objects.update(channel="web"),
    "requester": lambda: Review.objects.update(requester="someone"),
    "verified": lambda: Review.objects.update(requester_is_verified=True),
    "agent": lambda: Review.objects.update(agent=Agent.objects.create(name="other")),
    "action": lambda: Review.objects.update(name="refund"),
    "status": lambda: Review.objects.update(status="rejected"),
    "outcome": lambda: Effect.objects.update(status="failed"),
    "reference": lambda: Effect.objects.update(result={"reference": "other"}),
    "hidden": lambda: Review.objects.update(kind="question"),
    "deleted": delete_it,
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forged_row_is_named(bot, api, name):
    review = paid(bot, api, result={"reference": "tr_1"})
    assert "all 1 requests agree" in command("audit", "verify")
    FORGERIES[name]()
    with pytest.raises(CommandError, match=f"The register is wrong: the request {review['id']}"):
        command("audit", "verify")
