import io
import json

import pytest
from django.core.management import CommandError, call_command

from approvals.models import AuditEvent
from tests.graphs.plain import chain
from tests.support.api import only
from tests.support.graphs import PAYMENT, Payment, pay


def audit(*arguments):
    call_command("audit", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.fixture(autouse=True)
def review(host, api, done):
    host(payer=chain(Payment, pay))
    review = only(api.start("payer", PAYMENT))
    api.edit(review, amount=7)
    return api.review(review)


def test_the_trail_ties_the_approval_to_what_ran(review):
    events = [json.loads(line) for line in audit("export").splitlines()]
    proposed, edited, started, succeeded = (e for e in events if e["review"] == review["id"])
    assert (edited["actor"], edited["groups"], edited["channel"]) == (
        "user:rita",
        ["reviewers"],
        "api",
    )
    assert (started["action"], succeeded["action"]) == ("effect.started", "effect.succeeded")
    assert {e["details"]["digest"] for e in (edited, started, succeeded)} == {review["digest"]}
    assert proposed["details"]["digest"] != review["digest"]
    assert f"{len(events)} events is whole" in audit("verify")


@pytest.mark.parametrize(
    "tamper",
    [
        lambda events: events.filter(number=3).update(actor="user:someone"),
        lambda events: events.filter(number=3).delete(),
        lambda events: events.filter(number=3).update(number=99),
    ],
    ids=["altered", "removed", "moved"],
)
def test_verify_finds_tampering(tamper):
    tamper(AuditEvent.objects)
    with pytest.raises(CommandError, match="event 3"):
        audit("verify")


def test_verify_finds_a_cut_tail_when_given_an_earlier_head():
    head = audit("verify").split()[-1]
    assert "whole" in audit("verify", "--head", head)
    AuditEvent.objects.last().delete()
    with pytest.raises(CommandError, match="cut off"):
        audit("verify", "--head", head)
