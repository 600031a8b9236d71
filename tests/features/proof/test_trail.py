import json

import pytest

from tests.support.api import ok
from tests.support.proof import carry_out, paid
from tests.support.rules import set_rules

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def review(bot, api, api_as):
    paid(bot, api_as("rita2"), payee="Nori")
    review = bot.ask_to_pay(20000, payee="Café Müller")
    ok(api.send_decision(review, "edit", args=review["args"] | {"amount": 12900}))
    carry_out(bot, review, result={"id": "re_77"})
    return review


def shown(client, **filters):
    """The page and its export must agree."""
    rows = client.get("/audit/", filters).context["rows"][::-1]
    exported = b"".join(client.get("/audit/export.jsonl", filters).streaming_content).splitlines()
    assert [json.loads(line)["number"] for line in exported] == [row.event.number for row in rows]
    return [(row.event.action, row.about) for row in rows]


@pytest.mark.parametrize("q", ["cafe muller", "RE_77", "129.00 müller"])
def test_rows_name_their_payment_and_are_found_by_it(as_auditor, q):
    assert shown(as_auditor, q=q) == [
        ("review.proposed", "Pay: €200.00 to Café Müller"),
        *(
            (a, "Pay: €129.00 to Café Müller")
            for a in ("review.edited", "effect.started", "effect.succeeded")
        ),
    ]


def test_who_matches_exactly_and_an_edit_is_an_approval(as_auditor):
    assert len(shown(as_auditor, action="review.approved")) == 2
    assert shown(as_auditor, action="review.approved", actor="Rita") == [
        ("review.edited", "Pay: €129.00 to Café Müller")
    ]
    assert (shown(as_auditor, actor="rit"), len(shown(as_auditor, actor="bot agent"))) == ([], 6)


def test_a_filter_that_has_no_field_is_shown_too(as_auditor, review):
    assert "Only the events of one" in as_auditor.get("/audit/", {"about": review["id"]}).text
    assert len(shown(as_auditor, about=review["id"])) == 4


def test_a_rule_s_change_reads_as_sentences_with_money(as_auditor):
    for limit in (5000, 50000):
        set_rules(
            {
                "agent": "bot",
                "action": "pay",
                "when": f'args.amount > {limit} && args.currency == "EUR"',
            }
        )
    change = as_auditor.get("/audit/", {"q": "Rule 1"}).context["rows"][0].change
    assert ("more than €50.00" in change.before, "more than €500.00" in change.after) == (
        True,
        True,
    )
