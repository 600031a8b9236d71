from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import AnonymousUser
from django.db import transaction

from approvals.shortcuts import Refusal, claim, post_review, start_run
from tests.support.api import ok


@pytest.fixture
def posted(api):
    review = post_review("pay", {"amount": Decimal("1.50")}, agent="shop", expires_in=timedelta(1))
    return api.review({"id": str(review.id)})


def test_only_an_approved_action_is_claimed_and_only_once(api, posted):
    with pytest.raises(Refusal, match="pending"), claim(posted["id"]):
        pass
    ok(api.send_decision(posted, "edit", args={"amount": "1.20"}))
    with pytest.raises(Refusal, match="transaction"), transaction.atomic(), claim(posted["id"]):
        pass
    with claim(posted["id"]) as args:
        assert args == {"amount": "1.20"}
    with pytest.raises(Refusal, match="already been claimed"), claim(posted["id"]):
        pass


def test_a_claim_that_raises_goes_to_a_person(api, posted):
    ok(api.send_decision(posted, "approve"))
    with pytest.raises(TimeoutError), claim(posted["id"]):
        raise TimeoutError
    assert ok(api.get("/effects"))["items"][0]["status"] == "unknown"


@pytest.mark.parametrize(
    "call",
    [
        lambda: start_run("any", {}, user=AnonymousUser()),
        lambda: post_review("", {}, agent="shop"),
        lambda: post_review("pay", [], agent="shop"),
        lambda: post_review("pay", {}, agent=" "),
        lambda: post_review("pay", {"a": "x" * 3_000_000}, agent="shop"),
        lambda: post_review("pay", {}, agent="shop", schema={"required": ["a"]}),
    ],
)
def test_what_the_api_would_refuse_is_refused(db, call):
    with pytest.raises(Refusal):
        call()
