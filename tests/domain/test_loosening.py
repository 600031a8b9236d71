import pytest

from approvals.policy.loosening import loosenings
from approvals.policy.rule import Rule

ALLOW, DENY = {"then": "allow"}, {"then": "deny"}
ROUTE = {"by": "site", "to": {"A": ["a"]}}


def rule(terms):
    return (
        None
        if terms is None
        else Rule.read({"name": "R", "agent": "bot", "action": "pay", **terms})
    )


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({}, None),
        (DENY, None),
        (None, ALLOW),
        (DENY, {}),
        ({}, ALLOW),
        ({"when": "args.amount > 100"}, {"when": "args.amount > 500"}),
        ({"when": "args.amount >= 100"}, {"when": "args.amount > 100"}),
        ({}, {"when": "size(args.lines) > 1"}),
        ({"when": "args.amount > 1"}, {"when": 'args.amount > 1 && args.to == "x"'}),
        ({**ALLOW, "when": "args.amount < 50"}, {**ALLOW, "when": "args.amount <= 500"}),
        ({"agent": "*"}, {}),
        ({"approvals": 2, "requester_may_approve": True}, {}),
        ({"groups": ["a"]}, {"groups": ["a", "b"]}),
        ({"route": ROUTE}, {"route": {**ROUTE, "to": {"A": ["a", "b"]}}}),
        ({"requester_may_approve": False}, {}),
        ({"confirm": "passkey"}, {"confirm": "second_factor"}),
        ({"bulk": False}, {}),
        ({"browser_only": True}, {}),
        ({"editable": ["note"]}, {}),
        ({"bounds": {"amount": {"max": 5}}}, {"bounds": {"amount": {"max": 9}}}),
        ({"valid_for": "1h"}, {"valid_for": "2d"}),
        ({}, {"escalate_after": "1h", "escalate_to": ["b"]}),
        ({}, {"repeatable": True}),
    ],
)
def test_it_is_reported_one_way_and_not_the_other(strict, loose):
    assert len(loosenings(rule(strict), rule(loose))) == 1
    assert loosenings(rule(loose), rule(strict)) == []


def test_a_condition_that_cannot_be_compared_is_reported_but_a_new_name_is_not():
    one, other = (rule({"when": f"size(args.lines) > {n}"}) for n in (1, 2))
    assert [len(loosenings(*pair)) for pair in ((one, other), (other, one))] == [1, 1]
    assert loosenings(one, one.model_copy(update={"name": "S"})) == []


def test_a_change_of_a_table_names_its_rows():
    after = rule({"route": {**ROUTE, "to": {"A": ["b"]}}})
    assert loosenings(rule({"route": ROUTE}), after)[0].endswith("New in its table: A: b.")
