"""Stopping everything."""

import pytest
from django.core.management import CommandError

from approvals.models import Agent
from tests.answers import parts
from tests.support.api import ok, only
from tests.support.forms import fill
from tests.support.graphs import PAYMENT, Payment, pay, single
from tests.support.proof import command
from tests.support.waiting import eventually


@pytest.mark.uses_features
def test_nothing_starts_until_it_ends_and_then_nothing_is_lost(
    host, api, api_as, as_admin, signed_in, done
):
    graphs = {"payer": single(Payment, pay), "asker": parts.in_a_node(parts.pay_if_approved)}
    host(**graphs)
    fill(as_admin, "/rules/", pause="")
    host(**graphs)  # A restart.
    runs = [
        api.decide(only(api.start("payer", PAYMENT))),
        api.answer(only(api.start("asker", parts.PAYMENT)), True),
    ]
    newcomer = api_as("newcomer", agent=True)
    ok(api.send_decision(posted := newcomer.ask_to_pay(5), "approve"))
    assert not newcomer.post(f"/reviews/{posted['id']}/claim").is_success
    assert ([run["status"] for run in runs], done()) == (["waiting"] * 2, [])
    assert api.agents()["payer"]["paused"]
    for url in ("/", "/runs/", "/preferences/"):
        assert "Everything is stopped" in signed_in.get(url).text
    assert command("unpause", "--all").strip() == "No agent is paused."
    for run in runs:
        eventually(lambda run=run: api.run(run["id"])["status"] == "succeeded")
    assert len(done()) == 2
    ok(newcomer.post(f"/reviews/{posted['id']}/claim"), 201)
    assert "Everything is stopped" not in signed_in.get("/").text


def test_an_agent_that_was_paused_by_itself_stays_so(bot):
    command("pause", "bot"), command("pause", "--all")
    assert command("unpause", "--all").strip() == "Paused: bot."
    assert Agent.objects.get().paused


@pytest.mark.parametrize("name", ["Bot", "", "*"])
def test_a_misspelt_agent_is_an_error(bot, name):
    with pytest.raises(CommandError, match="There are: bot"):
        command("pause", name)
