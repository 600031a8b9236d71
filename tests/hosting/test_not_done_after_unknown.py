"""That one try did nothing says nothing about an unclear try before it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals.sdk import Client, NotDone, SaysoError, irreversible
from tests.support.api import ok, only
from tests.support.graphs import PAYMENT, Payment, single
from tests.support.rules import set_rules
from tests.support.waiting import eventually


def test_a_hosted_step_that_a_person_tries_again_stays_unknown(host, api):
    errors = [NotDone("down"), TimeoutError()]

    @irreversible
    def pay(state: Payment):
        raise errors.pop()

    host(payer=single(Payment, pay))
    run = api.decide(only(api.start("payer", PAYMENT)))
    run = api.resolve(api.effects(run)[0], "retry")
    assert (run["status"], api.effects(run)[0]["status"], errors) == ("waiting", "unknown", [])


@pytest.mark.parametrize("reports", [["failed"], ["failed", "failed"], ["unknown", "failed"]])
def test_an_outside_agents_second_claim_stays_unknown(api, bot, reports):
    ok(api.send_decision(review := bot.ask_to_pay(1), "approve"))
    claim = f"/reviews/{review['id']}/claim"
    path = f"/effects/{bot.post(claim).json()['id']}"
    ok(bot.post(f"{path}/report", json={"outcome": "unknown"}))
    ok(api.post(f"{path}/resolve", json={"outcome": "retry"}))
    bot.post(claim).raise_for_status()
    for outcome in reports:
        effect = ok(bot.post(f"{path}/report", json={"outcome": outcome, "start": 2}))
    assert effect["status"] == "unknown"


def test_the_client_does_not_tell_its_caller_that_nothing_was_done(site, api, bot):
    client = Client(site, bot.headers["Authorization"].split()[1])
    errors = [NotDone("down"), TimeoutError()]

    @client.needs_approval()
    def pay():
        raise errors.pop()

    def resolve(outcome):
        (effect,) = eventually(lambda: ok(api.get("/effects?status=unknown"))["items"])
        ok(api.post(f"/effects/{effect['id']}/resolve", json={"outcome": outcome}))

    set_rules({"agent": "bot", "action": "pay", "then": "allow"})
    with ThreadPoolExecutor() as pool:
        call = pool.submit(pay)
        resolve("retry")
        resolve("abandon")
        with pytest.raises(SaysoError, match="earlier try"):
            call.result()
