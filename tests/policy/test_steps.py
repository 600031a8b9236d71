"""What an admin says about a step whose code says nothing."""

import json
from typing import TypedDict

import pytest
from django.apps import apps
from langchain_core.tools import tool

from approvals.accounts.actors import OPERATOR
from approvals.domain.errors import Refusal
from approvals.models import Agent
from approvals.policy.file import read_file, write_rules
from approvals.policy.steps import StepDescription
from approvals.reviews.rules.descriptions import replace_steps
from tests.gate import parts
from tests.graphs import hosting, plain
from tests.policy.parts import calls, url_of
from tests.support.api import ok, only
from tests.support.rules import set_rules

TOKEN = "tok-4f9a-secret"
STEP = {"agent": "agent", "tool": "transfer"}
DESCRIBED = {
    **STEP,
    "summary": "Pay {amount} to {to}",
    "money": {"amount": {"currency": "eur", "units": "major"}},
    "secret": ["note"],
}
CALL = {"to": "Acme", "amount": 52, "note": TOKEN}
PAGE = "/steps/?agent=agent&kind=tool&step=transfer"
CHOICES = [
    {"label": "Refund", "value": {"approved": True}},
    {"label": "Refuse", "value": {"approved": False}},
]


def set_steps(*steps):
    replace_steps(actor=OPERATOR, steps=[*map(StepDescription.read, steps)])


def shown_anywhere(api, admin, run):
    reviews = ok(api.get("/reviews", params={"run": run["id"], "automatic": True}))["items"]
    pages = [f"/runs/{run['id']}/", "/audit/", *map(url_of, reviews)]
    rows = [apps.get_model("approvals", name).objects.values() for name in ("StepCall", "Step")]
    parts = [api.run(run["id"]), api.history(run), api.effects(run), reviews, *map(list, rows)]
    return str(parts) + "".join(admin.get(page).text for page in pages)


@pytest.mark.parametrize("asks", ["rule", "middleware", "nothing"])
def test_a_description_changes_what_is_shown_and_not_what_runs(host, api, as_admin, done, asks):
    host(agent=parts.agent(parts.plain(), *[parts.batched()] * (asks == "middleware")))
    set_rules(*[STEP] * (asks == "rule"))
    set_steps(DESCRIBED)
    run = api.start("agent", calls(CALL))
    if asks != "nothing":
        assert only(run)["summary"] == "Pay €52.00 to Acme"
        assert TOKEN not in shown_anywhere(api, as_admin, run)
        run = api.edit(only(run), to="Apex")
    assert (run["status"], done()) == ("succeeded", [CALL | {"to": done()[0]["to"]}])
    assert TOKEN not in shown_anywhere(api, as_admin, run)


class Secretive(TypedDict):
    headers: dict
    pin: int


def test_a_secret_may_be_an_object_in_a_node_s_state(host, api, as_admin, done):
    def send(state):
        plain.record(**state)

    host(sender=plain.chain(Secretive, send))
    set_rules({"agent": "sender", "node": "send"})
    set_steps({"agent": "sender", "node": "send", "secret": ["headers", "pin"]})
    run = api.start("sender", given := {"headers": {"auth": [TOKEN]}, "pin": 90817263})
    api.decide(only(run))
    shown = shown_anywhere(api, as_admin, run)
    assert (TOKEN in shown, "90817263" in shown, done()) == (False, False, [given])


def test_a_waiting_request_stays_as_it_was_asked_and_a_restart_keeps_both(host, api, done):
    host(agent=parts.agent(parts.plain()))
    set_rules(STEP)
    set_steps(DESCRIBED)
    waiting = only(api.start("agent", calls(CALL)))
    set_steps({**DESCRIBED, "money": {"amount": {"currency": "EUR"}}})
    host(agent=parts.agent(parts.plain()))
    assert api.review(waiting)["summary"] == "Pay €52.00 to Acme"
    assert only(api.start("agent", calls(CALL)))["summary"] == "Pay €0.52 to Acme"
    assert (api.decide(waiting)["status"], done()) == ("succeeded", [CALL])


def test_an_outside_agent_s_action_can_be_described(api, bot):
    bot.ask_to_pay(1)
    set_steps({**DESCRIBED, "agent": "bot"})
    seen = api.review(posted := bot.ask("transfer", CALL))
    assert (seen["summary"], posted["args"]) == ("Pay €52.00 to Acme", CALL)
    assert TOKEN not in json.dumps(seen)


def test_a_button_sends_the_value_that_it_was_shown_with(host, api, signed_in):
    host(asker=hosting.dict_answer)
    step = {"agent": "asker", "node": only(earlier := api.start("asker", {}))["name"]}
    set_steps({**step, "choices": CHOICES})
    later = api.start("asker", {})
    refund = signed_in.get(url_of(only(earlier))).context["draft"].choices[0]
    set_steps({**step, "choices": [{"label": "Refund", "value": {"approved": False}}]})
    form = {"type": "respond", "revision": 1, "choice": refund.key}
    assert "choices have changed" in signed_in.post(url_of(only(earlier)), form).text
    signed_in.post(url_of(only(later)), form)
    assert api.settled(later["id"])["output"]["got"] is True


@pytest.mark.uses_features
def test_the_page_previews_and_says_which_rules_would_read_otherwise(host, api, as_admin, done):
    host(agent=parts.agent(parts.plain()))
    api.start("agent", calls(CALL))
    set_rules({**STEP, "when": "args.amount > 500"})
    form = {"version": as_admin.get(PAGE).context["version"], "summary": "Pay {amount}"}
    form |= {"way-amount": "minor", "currency-amount": "eur", "way-note": "secret"}
    assert "no field named amont" in as_admin.post(PAGE, form | {"summary": "{amont}"}).text
    assert "Write JSON" in as_admin.post(PAGE, form | {"label-0": "A", "value-0": "{a}"}).text
    warned = as_admin.post(PAGE, form)
    assert (warned.status_code, warned.context["title"]) == (422, "Pay €0.52")
    assert "more than €5.00" in warned.text
    assert TOKEN not in warned.text
    assert Agent.objects.get(name="agent").described == []
    assert as_admin.post(PAGE, form | {"shown": warned.context["shown"]}).status_code == 302
    assert as_admin.post(PAGE, form | {"summary": "Stale"}).status_code == 409
    assert "Step described" in as_admin.get("/audit/").text


@pytest.mark.parametrize(
    "metadata",
    [{"destructiveHint": True}, {"mcp": {"tool": {"annotations": {"destructive_hint": True}}}}],
)
@pytest.mark.uses_features
def test_an_unguarded_destructive_tool_is_pointed_out(host, as_admin, metadata):
    @tool
    def transfer(to: str) -> str:
        """Send money."""

    transfer.metadata = metadata
    host(agent=parts.agent(transfer))
    assert "Add a rule for transfer" in as_admin.get("/agents/agent/").text
    set_rules(STEP)
    assert as_admin.get("/agents/agent/").context["dangers"] == []


@pytest.mark.parametrize(
    "value",
    [
        True,
        "true",
        "yes",
        None,
        "null",
        "",
        10,
        "010",
        "1e3",
        1e20,
        -1.5,
        "2026-01-01",
        [{"a": [0]}],
    ],
)
def test_a_choice_s_value_keeps_its_type_in_the_file(value):
    step = StepDescription.read({**STEP, "choices": [{"label": "No", "value": value}]})
    (read,) = read_file(write_rules([], [step])).steps
    assert repr(read.choices[0].value) == repr(value)


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("{agent: a, tool: t, sumary: x}", "Did you mean summary"),
        ("{agent: a, tool: '*', summary: x}", "takes no"),
        ("{agent: a, tool: t, money: {n: {units: major}}}", "either currency or"),
        ("{agent: a, tool: t, money: {n: {currency: euro}}}", "such as EUR"),
        ("{agent: a, tool: t, choices: [yes]}", "a label and a value"),
        ("{agent: a, tool: t}\n- {agent: a, action: t}", "named twice"),
    ],
)
def test_a_mistake_in_a_step_is_named_with_its_line(step, why):
    with pytest.raises(Refusal, match=rf"line [34]: .*{why}"):
        read_file(f"rules: []\nsteps:\n- {step}")
