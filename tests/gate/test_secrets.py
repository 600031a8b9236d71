"""A secret reaches the step, and nothing else."""

import logging
from typing import Annotated

import pytest
from django.apps import apps
from langchain_core.tools import StructuredTool, tool
from pydantic import BaseModel, Field, SecretStr

from approvals.sdk import irreversible
from tests.gate.parts import WAYS, agent, asking, calling
from tests.graphs.plain import chain, record
from tests.support.api import ok, only, problems
from tests.support.features import RECEIPT

SECRET, MASK = "hunter2", "**********"
CALL = {"amount": 9, "key": SECRET}
SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "integer"}, "key": {"type": "string", "format": "password"}},
    "required": ["amount", "key"],
}
KEPT_FOR_THE_STEP = {"secrets", "secret_input", "written", "typed_result"}
each_way = pytest.mark.parametrize("how", WAYS)


def typed():
    @tool
    def transfer(amount: int, key: SecretStr | None = None) -> str:
        """Send money."""
        record(amount=amount, key=key.get_secret_value())
        if amount == 13:
            raise ValueError(f"The provider refused {key.get_secret_value()}")
        return f"sent with {key.get_secret_value()}"

    return transfer


def marked():
    def send(amount, key):
        record(amount=amount, key=key)
        return f"sent with {key}"

    return StructuredTool(name="transfer", description="Send.", args_schema=SCHEMA, func=send)


def annotated():
    @tool
    def transfer(amount: int, key: Annotated[str, Field(json_schema_extra={"format": "password"})]):
        """Send money."""
        record(amount=amount, key=key)

    return transfer


def places_holding(secret):
    return {
        f"{model.__name__}.{name}"
        for model in apps.get_app_config("approvals").get_models()
        for row in model.objects.values()
        for name, value in row.items()
        if secret in str(value) and name not in KEPT_FOR_THE_STEP
    }


def shown_about(run, api, browser):
    reviews = ok(api.get("/reviews", params={"run": run["id"]}))["items"]
    pages = ["/", "/runs/", f"/runs/{run['id']}/", "/audit/"]
    pages += [f"/reviews/{r['id']}/{end}" for r in reviews for end in ("", "?type=edit", *RECEIPT)]
    responses = [browser.get(page) for page in pages]
    assert {each.status_code for each in responses} == {200}
    return str(
        [
            api.run(run["id"]),
            api.history(run),
            reviews,
            api.effects(run),
            *(r.text for r in responses),
        ]
    )


@each_way
@pytest.mark.parametrize("make", [typed, marked, annotated])
def test_it_reaches_only_the_tool(host, api, as_admin, done, caplog, how, make):
    caplog.set_level(logging.DEBUG, "approvals")
    host(payer=asking(how, make()))
    run = api.start("payer", calling(CALL))
    assert only(run)["args"] == {"amount": 9, "key": MASK}
    assert SECRET not in shown_about(run, api, as_admin)
    api.edit(only(run), amount=5)
    assert done() == [{"amount": 5, "key": SECRET}]
    assert SECRET not in shown_about(run, api, as_admin) + caplog.text
    assert places_holding(SECRET) == set()


@each_way
@pytest.mark.parametrize("make", [typed, marked])
def test_an_edit_that_leaves_it_out_keeps_it(host, api, done, how, make):
    host(payer=asking(how, make()))
    api.decide(only(api.start("payer", calling(CALL))), "edit", args={"amount": 5})
    assert done() == [{"amount": 5, "key": SECRET}]


@each_way
def test_a_reviewer_can_type_another(host, api, done, how):
    host(payer=asking(how, typed()))
    run = api.edit(only(api.start("payer", calling(CALL))), key="opensesame")
    assert (run["status"], done()) == ("succeeded", [{"amount": 9, "key": "opensesame"}])
    assert places_holding("opensesame") == set()


@pytest.mark.parametrize("call", [{"amount": 13}, {"amount": "many"}, {}], ids=str)
@pytest.mark.parametrize("how", ["decorator", "batched", "unasked"])
def test_errors_and_calls_that_nobody_reviews_do_not_give_it_away(host, api, done, how, call):
    host(payer=agent(typed()) if how == "unasked" else asking(how, typed()))
    for review in api.start("payer", calling({**CALL, **call}))["reviews"]:
        api.decide(review)
    assert places_holding(SECRET) == set()


def test_a_nodes_secret_is_masked_from_the_start(host, api, done):
    class Login(BaseModel):
        amount: int
        key: SecretStr

    @irreversible
    def pay(state: Login):
        record(amount=state.amount, key=state.key.get_secret_value())

    host(payer=chain(Login, pay))
    api.edit(only(api.start("payer", CALL)), amount=5)
    assert (done(), places_holding(SECRET)) == ([{"amount": 5, "key": SECRET}], set())


def test_a_fork_that_edits_the_call_keeps_it(host, api, admin_api, done):
    host(payer=asking("decorator", typed()))
    run = api.start("payer", calling(CALL))
    at = next(each for each in api.history(run) if "tools" in each["next"])
    message = at["values"]["messages"][-1]
    message["tool_calls"][0]["args"]["amount"] = 4
    api.decide(only(admin_api.fork(run, "tools", messages=[message])))
    assert (done(), places_holding(SECRET)) == ([{"amount": 4, "key": SECRET}], set())


def test_passing_a_value_as_a_secret_does_not_hide_it_in_another_field(host, api):
    @irreversible
    @tool
    def transfer(to: str, key: SecretStr) -> str:
        """Send money."""

    host(payer=agent(transfer))
    review = only(api.start("payer", calling({"to": "DE89370400", "key": "DE89370400"})))
    assert review["args"] == {"to": "DE89370400", "key": MASK}


def test_an_outside_agent_gets_its_own_back(api, bot):
    review = bot.ask("pay", CALL, schema=SCHEMA, description=f"With {SECRET}")
    assert (review["args"], api.review(review)["args"]["key"]) == (CALL, MASK)
    edited = ok(api.send_decision(review, "edit", args={"amount": 5, "key": MASK}))
    effect = ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
    assert effect["args"] == bot.review(review)["args"] == {"amount": 5, "key": SECRET}
    report = {"outcome": "succeeded", "result": {"used": SECRET}}
    for _ in range(2):
        ok(bot.post(f"/effects/{effect['id']}/report", json=report))
    assert SECRET not in str([edited, ok(api.get("/effects"))])
    assert places_holding(SECRET) == set()


def test_a_mask_that_matches_no_stored_secret_is_refused(api, bot):
    schema = {"properties": {"logins": {"items": SCHEMA}}}
    review = bot.ask("pay", {"logins": [CALL, {**CALL, "amount": 1}]}, schema=schema)
    moved = {"logins": [{"amount": 2, "key": MASK}]}
    assert problems(api.send_decision(review, "edit", args=moved)) == {
        "args.logins.0.key": "Enter this secret again."
    }


def test_arguments_of_earlier_calls_are_masked_by_name_on_pages(host, api, signed_in):
    @tool
    def transfer(user: str, password: str, apiKey: str, max_tokens: int) -> str:  # noqa: N803
        """Sign in."""
        return "in"

    host(payer=agent(transfer))
    call = {"user": "ash", "password": "pass-1", "apiKey": "key-1", "max_tokens": 4321}
    page = signed_in.get(f"/runs/{api.start('payer', calling(call))['id']}/")
    (called,) = page.context["entries"][0].turns[0].parts[0].parts
    assert [each.text for each in called.parts] == ["ash", MASK, MASK, "4321"]


def test_rows_that_an_edit_moves_keep_their_own_secrets(api, bot):
    schema = {"properties": {"logins": {"items": SCHEMA}}}
    rows = [{"amount": n, "key": f"secret-{n}"} for n in range(3)]
    review = bot.ask("pay", {"logins": rows}, schema=schema)
    first, second, third = api.review(review)["args"]["logins"]
    for refused in ([second, third, {**first, "amount": 7}], [{**second, "to": "a"}, first, third]):
        answer = api.send_decision(review, "edit", args={"logins": refused})
        assert list(problems(answer).values()) == ["Enter this secret again."]
    ok(api.send_decision(review, "edit", args={"logins": [third, second, first]}))
    assert bot.review(review)["args"]["logins"] == rows[::-1]


def test_rows_that_an_edit_changes_where_they_stand_keep_their_secrets(api, bot):
    schema = {"properties": {"logins": {"items": SCHEMA}}}
    rows = [{"amount": n, "key": f"secret-{n}"} for n in range(3)]
    review = bot.ask("pay", {"logins": rows}, schema=schema)
    ok(api.send_decision(review, "edit", args={"logins": [{"amount": 9, "key": MASK}] * 3}))
    assert bot.review(review)["args"]["logins"] == [{**row, "amount": 9} for row in rows]
