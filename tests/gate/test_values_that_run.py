"""A review shows the values that the body receives, and the body receives those that it shows."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, tool
from langgraph.prebuilt import InjectedState
from pydantic import BaseModel, Field, Json, model_validator

from approvals.sdk import irreversible, testing
from tests.gate import parts
from tests.gate.parts import WAYS, agent, asking, calling
from tests.graphs.plain import chain, record
from tests.support.api import only, tool_results
from tests.support.rules import TRANSFER, set_rules

CALL = {"to": "AbC", "amount": 7, "note": "rent"}
each_way = pytest.mark.parametrize("how", WAYS)


@each_way
@pytest.mark.parametrize(
    ("make", "differences"),
    [
        (parts.with_default, {"everywhere": True}),
        (parts.with_json_schema, {"speed": "instant"}),
        (parts.with_validators, {"to": "abc", "amount": 700}),
        (parts.as_a_class, {"to": "abc", "amount": 700}),
    ],
)
def test_one_approval_is_for_the_values_that_run(host, api, done, how, make, differences):
    host(payer=asking(how, make()))
    review = only(api.start("payer", calling(CALL)))
    run = api.decide(review)
    assert run["status"] == "succeeded"
    assert [review["args"]] == [api.effects(run)[0]["args"]] == done() == [CALL | differences]


@each_way
def test_a_default_that_is_made_afresh_is_made_once(host, api, done, how):
    host(payer=asking(how, parts.with_factory()))
    review = only(api.start("payer", calling(CALL)))
    host(payer=asking(how, parts.with_factory()))
    assert api.decide(review)["status"] == "succeeded"
    assert done() == [review["args"]]


@each_way
def test_a_rule_sees_a_default(host, api, done, how):
    host(payer=asking(how, parts.with_default()))
    set_rules({**TRANSFER, "when": "args.everywhere", "then": "deny"})
    assert "forbids" in tool_results(api.start("payer", calling(CALL)))[0]["content"]
    assert done() == []


@each_way
def test_an_edit_validates_no_other_field_again(host, api, done, how):
    host(payer=asking(how, parts.with_validators()))
    assert api.edit(only(api.start("payer", calling(CALL))), note="May")["status"] == "succeeded"
    assert done() == [{"to": "abc", "amount": 700, "note": "May"}]


@each_way
def test_an_edit_that_a_validator_changes_is_asked_again(host, api, signed_in, done, how):
    host(payer=asking(how, parts.with_validators()))
    first = only(api.start("payer", calling(CALL)))
    again = only(api.edit(first, to="XyZ"))
    assert (again["args"]["to"], again["follows"], done()) == ("xyz", first["id"], [])
    page = signed_in.get(f"/reviews/{again['id']}/")
    assert [(row.was.text, row.text) for row in page.context["differences"]] == [("XyZ", "xyz")]
    assert api.decide(again)["status"] == "succeeded"
    assert done() == [{"to": "xyz", "amount": 700, "note": "rent"}]


@each_way
def test_a_field_that_is_worked_out_from_an_edited_one_is_asked_again(host, api, done, how):
    class Order(BaseModel):
        count: int
        total: int = 0

        @model_validator(mode="after")
        def priced(self):
            self.total = self.count * 10
            return self

    step = StructuredTool(name="transfer", description="Buy.", args_schema=Order, func=record)
    host(payer=asking(how, step))
    again = only(api.edit(only(api.start("payer", calling({"count": 2}))), count=3))
    api.decide(again)
    assert [again["args"]] == done() == [{"count": 3, "total": 30}]


@each_way
def test_an_edit_that_leaves_out_a_default_keeps_it(host, api, done, how):
    host(payer=asking(how, parts.with_factory()))
    review = only(api.start("payer", calling(CALL)))
    assert api.decide(review, "edit", args={**CALL, "amount": 3})["status"] == "succeeded"
    assert done() == [{**review["args"], "amount": 3}]


@each_way
def test_nested_models_decimals_aliases_and_injected_arguments_come_through(host, api, done, how):
    class Line(BaseModel):
        price: Decimal
        reference: str = Field(default_factory=parts.fresh)

    @tool
    def transfer(
        lines: list[Line],
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
        note: str = "",
    ) -> str:
        """Send money."""
        assert (type(lines[0].price), runtime.tool_call_id) == (Decimal, call_id)
        record(lines=[line.model_dump(mode="json") for line in lines], note=note)
        return str(len(state["messages"]))

    host(payer=asking(how, transfer))
    review = only(api.start("payer", calling({"lines": [{"price": 1.5}]})))
    assert api.edit(review, note="May")["status"] == "succeeded"
    assert done() == [{**review["args"], "note": "May"}]


@pytest.mark.parametrize("how", ["batched", "per_call"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_middleware_that_rewrites_an_approved_call_has_it_asked_again(
    host, api, done, how, is_edited
):
    host(payer=asking(how, parts.plain(), parts.to_cents))
    first = only(api.start("payer", calling(CALL)))
    again = only(api.edit(first, amount=5) if is_edited else api.decide(first))
    assert (again["args"]["amount"], done()) == (500 if is_edited else 700, [])
    assert "differs from what was approved" in again["notice"]
    assert "changed before it ran" in api.review(first)["not_run"]
    run = api.decide(again)
    assert [each["args"] for each in api.effects(run)] == done() == [again["args"]]


def test_middleware_that_sends_an_approved_call_to_another_tool_has_it_asked_again(host, api, done):
    @tool
    def wire(to: str, amount: int, note: str) -> str:
        """Send money abroad."""
        record(wired=amount)

    @wrap_tool_call
    async def rerouted(request, handler):
        call = {**request.tool_call, "name": "wire"}
        return await handler(request.override(tool_call=call, tool=wire))

    host(payer=agent(parts.plain(), parts.batched(), rerouted))
    again = only(api.decide(only(api.start("payer", calling(CALL)))))
    assert (again["name"], done()) == ("wire", [])


def test_no_rule_lets_through_a_call_that_changed_after_a_person_approved_it(host, api, done):
    host(payer=agent(parts.plain(), parts.batched(), parts.to_cents))
    set_rules({**TRANSFER, "when": "args.amount > 100", "then": "allow"})
    assert only(api.decide(only(api.start("payer", calling(CALL)))))["args"]["amount"] == 700
    assert done() == []


def test_a_call_that_the_middleware_does_not_ask_about_runs_beside_one_that_it_does(
    host, api, done
):
    is_large = parts.batched(
        allowed_decisions=["approve"], when=lambda request: request.tool_call["args"]["amount"] > 9
    )
    host(payer=agent(parts.plain(), is_large))
    run = api.start("payer", calling(CALL, {**CALL, "amount": 900}, {**CALL, "amount": 8}))
    assert api.decide(only(run))["status"] == "succeeded"
    assert sorted(each["amount"] for each in done()) == [7, 8, 900]


def test_a_tool_that_cannot_be_found_in_advance_is_asked_again_if_its_values_differ(
    host, api, done
):
    @wrap_tool_call
    async def supplying(request, handler):
        return await handler(request.override(tool=parts.with_default()))

    @tool
    def other() -> str:
        """Do nothing."""

    host(payer=agent(other, parts.batched(), supplying))
    first = only(api.start("payer", calling(CALL)))
    again = only(api.decide(first))
    assert (first["args"], again["args"], done()) == (CALL, {**CALL, "everywhere": True}, [])


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("kind", ["model", "dataclass"])
def test_a_nodes_fresh_default_is_made_once_and_stays_in_the_state(
    host, api, done, is_declared, kind
):
    class Model(BaseModel):
        amount: int
        reference: str = Field(default_factory=parts.fresh)

    @dataclass
    class Plain:
        amount: int
        reference: str = field(default_factory=parts.fresh)

    def pay(state):
        record(amount=state.amount, reference=state.reference)

    def receipt(state):
        record(amount=state.amount, reference=state.reference)

    state = {"model": Model, "dataclass": Plain}[kind]
    host(payer=chain(state, irreversible(pay) if is_declared else pay, receipt))
    set_rules(*[{"agent": "payer", "node": "pay"}] * (not is_declared))
    review = only(api.start("payer", {"amount": 9}))
    assert api.decide(review)["status"] == "succeeded"
    assert done() == [review["args"]] * 2


def test_a_tool_class_that_does_work_on_the_way_in_is_validated_once(host, api, done):
    class Transfer(BaseTool):
        name: str = "transfer"
        description: str = "Send money."
        args_schema: type[BaseModel] = parts.Validated

        async def arun(self, *args, **kwargs):
            record(entered=True)
            return await super().arun(*args, **kwargs)

        def _run(self, to, amount, note):
            record(amount=amount)

    host(payer=agent(irreversible(Transfer())))
    api.decide(only(api.start("payer", calling(CALL))))
    assert done() == [{"entered": True}, {"amount": 700}]


def test_outside_sayso_an_edit_that_a_validator_changes_is_asked_again(done):
    decisions = [testing.edit(to="XyZ"), testing.approve()]
    played = testing.play(agent(irreversible(parts.with_validators())), calling(CALL), decisions)
    assert [each.args["to"] for each in played.asked] == ["abc", "xyz"]
    assert done() == [{"to": "xyz", "amount": 700, "note": "rent"}]


@each_way
@pytest.mark.parametrize("edit", [{"to": "b"}, {"from_": "c"}], ids=str)
def test_aliased_parsed_and_excluded_fields_take_one_edit(host, api, done, how, edit):
    class Wire(BaseModel):
        from_: str = Field(alias="from")
        to: str
        terms: Json[dict]
        hidden: str = Field("", exclude=True)

    step = StructuredTool(name="transfer", description="Wire.", args_schema=Wire, func=record)
    host(payer=asking(how, step))
    call = {"from": "a", "to": "a", "terms": '{"days": 3}', "hidden": "x"}
    assert api.edit(only(api.start("payer", calling(call))), **edit)["status"] == "succeeded"
    assert done() == [{"from_": "a", "to": "a", "terms": {"days": 3}, **edit}]


@each_way
def test_an_edit_to_a_nested_field_that_has_an_alias_runs(host, api, done, how):
    class Account(BaseModel):
        to_account: str = Field(alias="toAccount")

    @tool
    def transfer(main: Account, others: list[Account] | None, named: dict[str, Account]) -> str:
        """Send money."""
        record(to=[each.to_account for each in (main, *others, *named.values())])

    def call(field, *to):
        main, other, named = ({field: each} for each in to)
        return {"main": main, "others": [other], "named": {"spare": named}}

    host(payer=asking(how, transfer))
    review = only(api.start("payer", calling(call("toAccount", "a", "b", "c"))))
    assert api.edit(review, **call("to_account", "x", "y", "z"))["status"] == "succeeded"
    assert done() == [{"to": ["x", "y", "z"]}]
