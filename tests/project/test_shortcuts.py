from datetime import timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import AnonymousUser
from django.db import transaction

from approvals.accounts.actors import OPERATOR
from approvals.reviews.agents import services as agents
from approvals.reviews.effects import handlers
from approvals.sdk import NotDone, idempotency_key
from approvals.shortcuts import Refusal, claim, on_approval, post_review, start_run
from tests.support.api import ok
from tests.support.waiting import eventually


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


class TestOnApproval:
    @pytest.fixture(autouse=True)
    def _registry(self, monkeypatch):
        monkeypatch.setattr(handlers, "registry", {})

    def effect(self, api, status):
        return eventually(lambda: ok(api.get(f"/effects?status={status}"))["items"])[0]

    def test_what_was_approved_while_no_worker_ran_is_done_once(self, host, api, posted):
        calls = []

        @on_approval("pay", agent="shop")
        async def pay(args):
            calls.append(args)
            return {"reference": "P-1"}

        ok(api.send_decision(posted, "edit", args={"amount": "1.20"}))
        for other in (post_review("pay", {}, agent="cafe"), post_review("ship", {}, agent="shop")):
            ok(api.send_decision(api.review({"id": other.id}), "approve"))
        post_review("pay", {"amount": "2"}, agent="shop")
        host()
        assert self.effect(api, "succeeded")["result"] == {"reference": "P-1"}
        assert (calls, handlers.due(skipping=[])) == ([{"amount": "1.20"}], [])

    def test_it_waits_while_its_agent_is_paused(self, host, api, posted):
        on_approval("pay", agent="shop")(lambda args: "paid")
        agents.set_paused(actor=OPERATOR, agent=None, paused=True)
        ok(api.send_decision(posted, "approve"))
        assert handlers.due(skipping=[]) == []
        host()
        agents.set_paused(actor=OPERATOR, agent=None, paused=False)
        assert self.effect(api, "succeeded")["result"] == "paid"

    def test_it_is_called_again_only_if_a_person_says_so(self, host, api, posted):
        keys = []

        @on_approval("pay", agent="shop")
        def pay(args):
            keys.append(idempotency_key())
            if len(keys) == 1:
                raise TimeoutError

        host()
        ok(api.send_decision(posted, "approve"))
        effect = self.effect(api, "unknown")
        assert handlers.due(skipping=[]) == []
        ok(api.post(f"/effects/{effect['id']}/resolve", json={"outcome": "retry"}))
        self.effect(api, "succeeded")
        assert keys == [effect["idempotency_key"]] * 2

    def test_not_done_is_a_failure_and_is_not_repeated(self, host, api, posted):
        @on_approval("pay", agent="shop")
        def pay(args):
            raise NotDone("Closed.")

        host()
        ok(api.send_decision(posted, "approve"))
        assert "Closed." in self.effect(api, "failed")["error"]
        assert handlers.due(skipping=[]) == []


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
