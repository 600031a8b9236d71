"""What an approval costs does not grow with the number of old ones. It counts SQLite's steps."""

from contextlib import contextmanager
from copy import copy
from datetime import timedelta
from itertools import count
from uuid import uuid4

import pytest
from django.db import connection

from approvals.models import Review, Revision, StepCall
from approvals.reviews.calls import recognition
from tests.support.proof import carry_out
from tests.support.rules import set_rules

PAY = {"agent": "*", "action": "pay"}
TOTAL = {**PAY, "when": 'recent_sum("amount", "payee", "1h") > 100'}
WATCHED = {**PAY, "then": "allow", "daily_cap": 10**6}


@contextmanager
def counting():
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 10)
    try:
        yield steps
    finally:
        connection.connection.set_progress_handler(None, 0)


def add_old_copies(review, number):
    """They were decided by people, a month ago."""
    first = Review.objects.get(pk=review["id"])
    then, calls, reviews = first.created_at - timedelta(days=30), [], []
    for _ in range(number):
        call, old = copy(first.call), copy(first)
        call.pk, call.created_at, old.pk, old.call = None, then, uuid4(), call
        old.created_at = old.closed_at = then
        old.automatic, old.duplicate_key = False, old.pk.hex
        calls.append(call), reviews.append(old)
    StepCall.objects.bulk_create(calls)
    Review.objects.bulk_create(reviews)
    proposal = {"number": 1, "content": first.args, "digest": first.current.digest}
    Revision.objects.bulk_create(Revision(review=each, **proposal) for each in reviews)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL counts no steps.")
@pytest.mark.parametrize("rule", [TOTAL, pytest.param(WATCHED, marks=pytest.mark.uses_features)])
def test_old_requests_are_not_read_again(bot, rule):
    amounts = count(1)
    set_rules({**PAY, "then": "allow"})
    first = bot.ask_to_pay(next(amounts))
    set_rules({**PAY, "then": "allow"}, rule)

    def steps():
        with counting() as counted:
            carry_out(bot, bot.ask_to_pay(next(amounts)))
            recognition._unused(uuid4())
        return len(counted)

    add_old_copies(first, 100)  # As many as a watched rule compares a call with.
    few = steps()
    add_old_copies(first, 5_000)
    assert steps() < 1.5 * few


@pytest.mark.both_databases
@pytest.mark.parametrize("has_run", [False, True])
def test_a_total_leaves_out_another_agents_step_of_that_name(api_as, has_run):
    set_rules({**PAY, "then": "allow"}, TOTAL)
    one, other = (api_as(name, agent=True) for name in ("one", "other"))
    first = one.ask_to_pay(60)
    has_run and carry_out(one, first)
    assert [each.ask_to_pay(61)["status"] for each in (other, one)] == ["approved", "pending"]
