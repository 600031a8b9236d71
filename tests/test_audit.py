import csv
import io
import json

import httpx
import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import DatabaseError

from approvals.audit.chain import sealed_events
from tests.graphs.plain import chain
from tests.support.api import only
from tests.support.audit import unguarded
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
    with pytest.raises(DatabaseError, match="append-only"):
        tamper(sealed_events())
    with unguarded():
        tamper(sealed_events())
    with pytest.raises(CommandError, match="event 3"):
        audit("verify")


def test_verify_finds_a_cut_tail_when_given_an_earlier_head():
    head = audit("verify").split()[-1]
    assert "whole" in audit("verify", "--head", head)
    with unguarded():
        sealed_events().last().delete()
    with pytest.raises(CommandError, match="cut off"):
        audit("verify", "--head", head)


@pytest.mark.uses_features
def test_the_receipt_runs_from_proposal_to_outcome(review, signed_in, api_as, client):
    text = signed_in.get(f"/reviews/{review['id']}/receipt/").text
    stages = [
        "€9.00",
        "€0.07",
        "which is that of revision 2",
        "Edited and approved</strong>",
        "Effect succeeded",
    ]
    assert [text.rindex(stage) for stage in stages[2:]] == sorted(map(text.rindex, stages[2:]))
    assert all(part in text for part in [*stages, review["digest"], "rita (reviewers)"])
    api_as("outsider", groups=["sales"])
    client.force_login(User.objects.get(username="outsider"))
    assert client.get(f"/reviews/{review['id']}/receipt/").status_code == 404


def test_the_page_filters_and_is_for_admins(review, signed_in):
    assert {signed_in.get(url).status_code for url in ("/audit/", "/audit/export.csv")} == {403}
    User.objects.update(is_superuser=True)

    def actions(**filters):
        return [row.event.action for row in signed_in.get("/audit/", filters).context["rows"]]

    assert actions(actor="RITA", about=review["id"]) == ["review.edited"]
    assert actions(action="token.issued", since="2000-01-01") == ["token.issued"]
    assert actions(until="2000-01-01") == actions(since="soon") == []


def test_exports_are_streamed_whole_and_hold_no_formula(signed_in, site):
    User.objects.update(is_superuser=True)
    with unguarded():
        sealed_events().filter(number=1).update(actor='=HYPERLINK("x")')
    cookies = {name: morsel.value for name, morsel in signed_in.cookies.items()}
    with httpx.Client(base_url=site, cookies=cookies, trust_env=False) as browser:
        as_csv, as_lines = browser.get("audit/export.csv"), browser.get("audit/export.jsonl")
    rows = list(csv.DictReader(io.StringIO(as_csv.content.decode("utf-8-sig"))))
    assert (rows[0]["actor"], len(rows)) == ('\'=HYPERLINK("x")', sealed_events().count())
    assert (as_lines.text, as_csv.headers["Transfer-Encoding"]) == (audit("export"), "chunked")
