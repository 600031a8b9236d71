"""A rule key needs no more than docs/architecture.md says: a field with a `Term`."""

from typing import Annotated

import pytest

from approvals.policy import verdicts
from approvals.policy.rule import Term
from approvals.policy.verdicts import Requirement, tightened


class WithANewKey(Requirement):
    needs_reason: Annotated[bool, Term(max, "It needs no reason.")] = False


@pytest.mark.parametrize(
    ("terms", "stays"),
    [
        ({}, False),
        ({"repeatable": True}, False),
        ({"needs_reason": True}, True),
        ({"approvals": 2}, True),
        ({"confirm": "passkey"}, True),
        ({"editable": []}, True),
        ({"bounds": {"amount": {"only": "lower"}}}, True),
        ({"expires_in": "1h"}, True),
        ({"valid_for": "1h"}, True),
        ({"bulk": False}, True),
        ({"browser_only": True}, True),
        ({"requester_may_approve": False}, True),
        ({"groups": ["finance"]}, True),
    ],
)
def test_a_replaced_rule_stays_on_a_waiting_request_if_it_asks_for_anything(
    monkeypatch, terms, stays
):
    monkeypatch.setattr(verdicts, "DEFAULT", WithANewKey(**verdicts.DEFAULT.written()))
    step = {"agent": "shop", "action": "pay"}
    held, fresh = WithANewKey(name="Old", **step, **terms), WithANewKey(name="New", **step)
    assert [each.name for each in tightened([held], [fresh])] == ["Old"] * stays + ["New"]
