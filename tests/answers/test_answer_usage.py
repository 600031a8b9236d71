"""Reading from the agent's code how it uses the answer."""

import json
from enum import StrEnum
from typing import Literal, TypedDict

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from approvals.domain import answer_forms
from approvals.models import Review
from approvals.reviews.agents.steps import describe_query
from tests.answers.parts import GIVEN, in_a_node, pay_if_approved
from tests.graphs.plain import record
from tests.support.api import only
from tests.support.graphs import single

PAYLOAD = {"action": "refund", "importe": 12.5, "entwurf": "Hallo"}
TEXT = {"type": "string", "format": "multiline"}
YES = ("y", "yes")


class State(TypedDict, total=False):
    ok: bool
    note: str
    verdict: str
    route: str
    size: Literal["S", "L"]


class Verdict(StrEnum):
    GO = "go"
    STOP = "stop"


class Reply(BaseModel):
    ok: bool
    importe: float


def negated(state):
    if not interrupt(PAYLOAD):
        return {"note": "no"}
    return None


async def in_a_condition(state):
    if (answer := interrupt(PAYLOAD)) is True:
        record(answer=str(answer))


def compared(state):
    answer = interrupt(PAYLOAD)
    print(answer)
    return {"ok": answer.strip().lower() == "approve"}


def among(state):
    return {"ok": str(interrupt(PAYLOAD)).lower() in YES}


def only_a_refusal(state):
    return {"ok": interrupt(PAYLOAD) != "no"}


def yes_or_feedback(state):
    answer = interrupt(PAYLOAD)
    return {"ok": True} if answer == "yes" else {"note": "Change this: " + answer}


def by_enum(state):
    match interrupt(PAYLOAD):
        case Verdict.GO:
            return {"ok": True}
        case Verdict.STOP:
            return {"ok": False}


def by_keys(state):
    answer = interrupt(PAYLOAD)
    action, data = answer.get("type"), answer.get("data")
    if action == "accept":
        record(paid=answer["importe"])
    elif action in ["edit", "reject"]:
        record(**json.loads(data))


def handle(answer):
    if answer["approved"]:
        record(sent=answer.get("edited_entwurf"))


def through_a_helper(state):
    handle(interrupt(PAYLOAD))


def through_a_model(state):
    return {"ok": Reply(**interrupt(PAYLOAD)).ok}


def annotated(state):
    answer: bool = interrupt(PAYLOAD)
    record(answers=[answer])


def into_a_number(state):
    record(paid=float(interrupt(PAYLOAD)))


def stored_for_a_router(state):
    return {"verdict": interrupt(PAYLOAD)}


def router(state):
    return END if state["verdict"] == "publish" or state.get("verdict") == "discard" else "step"


def the_first_of_two(state):
    answer = interrupt(PAYLOAD)
    if answer:
        record(paid=1)
    answer = interrupt("Which?")
    record(which=answer["which"])


class Shipper:
    WAYS = ("ship", "ship-express")

    def __call__(self, state):
        return {"ok": interrupt(PAYLOAD) in self.WAYS}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


SHAPES = {
    negated: {"type": "boolean"},
    in_a_condition: {"type": "boolean"},
    compared: {"enum": ["approve", "no"]},
    among: {"enum": ["y", "yes", "no"]},
    only_a_refusal: {"enum": ["no", "yes"]},
    yes_or_feedback: {"enum": ["yes", "no"]},
    by_enum: {"enum": ["go", "stop"]},
    by_keys: fields(
        ["importe"],
        type={"enum": ["accept", "edit", "reject"]},
        data=TEXT,
        importe={"type": "number"},
    ),
    through_a_helper: fields(
        ["approved"], approved={"type": "boolean"}, edited_entwurf={"type": "string"}
    ),
    through_a_model: fields(["ok", "importe"], ok={"type": "boolean"}, importe={"type": "number"}),
    Shipper(): {"enum": ["ship", "ship-express"]},
    annotated: {"type": "boolean"},
    into_a_number: {"type": "number"},
    stored_for_a_router: {"enum": ["publish", "discard"]},
    the_first_of_two: {"type": "boolean"},
    lambda state: {"ok": interrupt(PAYLOAD)}: {"type": "boolean"},
    lambda state: {"note": interrupt(PAYLOAD)}: TEXT,
    lambda state: {"size": interrupt(PAYLOAD)}: {"enum": ["S", "L"]},
    eval("lambda state: interrupt(PAYLOAD)"): {},
}


def schema_of(question):
    review = Review.objects.get(pk=question["id"])
    return answer_forms.schema_for(review.answer_usage, review.args)


def test_the_shape_of_the_answer_is_read_from_the_code(host, api):
    host(**{f"agent{n}": single(State, node) for n, node in enumerate(SHAPES)})
    read = {node: schema_of(only(api.start(f"agent{n}", {}))) for n, node in enumerate(SHAPES)}
    assert read == SHAPES


def test_it_is_followed_out_of_a_task(host, api):
    @task
    def confirm():
        return interrupt(PAYLOAD)

    host(flow=entrypoint()(lambda given: confirm().result() == "approve"))
    assert schema_of(only(api.start("flow", {}))) == {"enum": ["approve", "no"]}


def test_a_router_s_paths_are_the_words_to_choose_from(host, api):
    builder = StateGraph(State).add_node("ask", lambda state: {"route": interrupt(PAYLOAD)})
    builder.add_conditional_edges("ask", lambda state: state["route"], {"pay": END, "skip": END})
    host(router=builder.add_edge(START, "ask"))
    assert schema_of(only(api.start("router", {}))) == {"enum": ["pay", "skip"]}


def yes_or_changes(state):
    if (answer := interrupt("?")).strip().lower() != "yes":
        record(changes="Change: " + answer)


def true_or_feedback(state):
    answer = interrupt("?")
    if isinstance(answer, bool) and answer is True:
        return
    if not isinstance(answer, str):
        raise TypeError


def one_of_two(state):
    if interrupt("?") not in {"approve", "revise"}:
        raise ValueError


def a_list_or_a_text(state):
    answer = interrupt("?")
    if isinstance(many := answer.get("answers"), list) and many:
        return
    record(said=answer.get("answer", "").strip())


@pytest.mark.parametrize(
    ("code", "offered", "tabs"),
    [
        (yes_or_changes, ["yes", "no"], ["form", "text", "json"]),
        (true_or_feedback, [True], ["form", "yesno", "text", "json"]),
        (one_of_two, ["approve", "revise"], ["form", "text", "json"]),
        (a_list_or_a_text, ["answer"], ["form", "json"]),
    ],
)
def test_the_form_offers_only_what_the_code_can_take(host, api, signed_in, code, offered, tabs):
    host(payer=in_a_node(code))
    question = Review.objects.get(pk=only(api.start("payer", GIVEN))["id"])
    schema = answer_forms.schema_for(question.answer_usage, question.args)
    assert (schema.get("enum") or list(schema["properties"])) == offered
    assert list(signed_in.get(question.get_absolute_url()).context["draft"].styles) == tabs


def stops_on_yes(state):
    if interrupt({"amount": 5})["abgelehnt"]:
        return
    record(paid=5)


def acts_on_no(state):
    if not interrupt("Cancel?"):
        record(paid=5)


def takes_an_unknown_key(state):
    record(paid=interrupt({"amount": 5})["betrag"])


def takes_an_unknown_word(state):
    if interrupt("?") == "承認":
        record(paid=5)


def takes_a_word_from_elsewhere(state):
    if interrupt("?") == state["to"].title():
        record(paid=5)


def takes_a_pair(state):
    _, amount = interrupt({"amount": 5})
    record(paid=amount)


def takes_a_number(state):
    record(paid=float(interrupt({"amount": 5})))


@pytest.mark.parametrize(
    ("code", "templates"),
    [
        (stops_on_yes, (None, None)),
        (acts_on_no, (None, None)),
        (takes_an_unknown_key, (None, None)),
        (takes_an_unknown_word, (None, None)),
        (takes_a_word_from_elsewhere, (None, None)),
        (takes_a_pair, (None, None)),
        (lambda state: interrupt({"amount": 5}), (None, None)),
        (takes_a_number, ("{amount}", None)),
        (pay_if_approved, (True, False)),
    ],
)
@pytest.mark.uses_features
def test_what_approve_sends_is_left_empty_where_the_code_leaves_it_in_doubt(
    host, api, as_admin, code, templates
):
    host(payer=in_a_node(code))
    question = Review.objects.get(pk=only(api.start("payer", GIVEN))["id"])
    page = as_admin.get(url := "/steps/?" + describe_query(question))
    typed = [page.context["form"][name].value() for name in ("approve", "reject")]
    assert tuple(each and json.loads(each) for each in typed) == templates
    assert "Say what Approve sends" in as_admin.post(url, {"version": page.context["version"]}).text
