"""A back end names the user for whom it starts a run."""

import pytest

from tests.graphs import plain
from tests.policy.parts import waited_for
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT
from tests.support.rules import PAY, set_rules


@pytest.mark.parametrize("named", ["ana", " ANA ", "user:Ana"])
def test_they_are_barred_beside_whoever_started_it(host, api, api_as, admin_api, done, named):
    host(payment=plain.payment)
    ana, bo = api_as("ana"), api_as("bo")
    set_rules({**PAY, "requester_may_approve": False})
    run = api.start("payment", PAYMENT, requester=named)
    assert run["requester"] == only(run)["requester"] == named.strip()
    for review in (only(run), only(admin_api.fork(run, "pay"))):
        assert [each.send_decision(review, "approve").status_code for each in (api, ana)] == [
            403
        ] * 2
        assert {"bo", "ana", "rita"} & waited_for(review) == {"bo"}
    assert bo.decide(only(run))["status"] == "succeeded"


def test_the_name_chooses_no_rule(host, api, bot, done):
    host(payment=plain.payment)
    set_rules({**PAY, "when": "requester != 'cfo'", "groups": ["finance"]})
    review = only(bot.start("payment", PAYMENT, requester="cfo"))
    assert ([rule["groups"] for rule in review["rules"]], done()) == ([["finance"]], [])


@pytest.mark.uses_features
def test_approving_ones_own_request_is_an_exception(host, api, bot, admin_api, done):
    host(payment=plain.breakpoint_payment)
    own, other = (only(bot.start("payment", PAYMENT, requester=n)) for n in ("rita", "ana"))
    api.decide(own), api.decide(other)
    listed = ok(admin_api.get("/register?exception=by_requester"))["items"]
    assert [each["review"] for each in listed] == [own["id"]]
