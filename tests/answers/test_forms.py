"""The form follows how the agent's code uses the answer."""

import json
from decimal import Decimal
from enum import StrEnum
from typing import Literal, TypedDict

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from approvals.domain import answer_forms, misread_answers
from approvals.models import Review
from approvals.reviews.agents.steps import describe_query
from tests.answers import parts
from tests.answers.parts import GIVEN, TICKET, in_a_node, pay_if_approved
from tests.graphs.plain import record
from tests.support.api import only, problems
from tests.support.graphs import single
from tests.support.rules import TWO_FROM_FINANCE, set_rules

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


def as_shown(page, **typed):
    """Give what a browser would send for the page's form, with these fields typed over."""
    draft = page.context["draft"]
    shown = {field.name: field.value() or "" for field in draft.form}
    hidden = {"type": "respond", "style": draft.style, "revision": draft.review.revision}
    return shown | hidden | {f"field-{name}": text for name, text in typed.items()}


def send(client, question, query="", **typed):
    page = client.get(url := f"/reviews/{question['id']}/{query}")
    return client.post(url, as_shown(page, **typed))


def test_an_object_is_filled_in_from_the_payload(host, api, signed_in, done):
    host(support=parts.support)
    question = only(api.start("support", TICKET))
    assert "The agent will receive exactly" in signed_in.get(f"/reviews/{question['id']}/").text
    assert send(signed_in, question).status_code == 302
    assert api.settled(question["run"])["output"]["outcome"] == "refunded"
    assert done() == [{"paid": 129, "mailed": question["value"]["email_draft"]}]


def test_so_is_an_amount_that_is_a_decimal(host, api, signed_in, done):
    def pay(state):
        record(paid=float(interrupt({"amount": Decimal("50.10")})["amount"]))

    host(payer=in_a_node(pay))
    send(signed_in, question := only(api.start("payer", GIVEN)))
    assert (api.settled(question["run"])["status"], done()) == ("succeeded", [{"paid": 50.1}])


def approved_or_edited(state):
    match interrupt({"amount": 50}):
        case {"action": "approve"}:
            record(paid=50)
        case {"action": "edit", "amount": amount}:
            record(paid=amount)


@pytest.mark.parametrize(("typed", "paid"), [({"amount": "20", "action": '"edit"'}, 20), ({}, 50)])
def test_a_change_that_the_code_would_pass_over_is_questioned(
    host, api, signed_in, done, typed, paid
):
    host(payer=in_a_node(approved_or_edited))
    page = send(signed_in, question := only(api.start("payer", GIVEN)), amount="20")
    assert (page.status_code, "choose “edit”" in page.text, done()) == (422, True, [])
    assert send(signed_in, question, **typed).status_code == 302
    assert (api.settled(question["run"])["status"], done()) == ("succeeded", [{"paid": paid}])


def test_a_refusal_in_the_code_is_an_answer_and_reject_ends_the_run(host, api, signed_in, done):
    host(support=parts.support)
    send(signed_in, question := only(api.start("support", TICKET)), approved="false")
    assert api.settled(question["run"])["output"]["outcome"] == "declined"
    assert api.decide(only(api.start("support", TICKET)), "reject")["status"] == "rejected"


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("en", "no", "Do you mean to refuse?"),
        ("en", " No, thanks. ", "Do you mean to refuse?"),
        ("en", "Wrong customer, don't pay", "Do you mean to refuse?"),
        ("en", "いいえ", "Do you mean to refuse?"),
        ("es", "Rechazar", "¿Quieres rechazarlo?"),
    ],
)
def test_typing_no_where_any_text_is_a_yes_is_questioned(
    host, api, signed_in, done, language, text, words
):
    host(payer=in_a_node(pay_if_approved))
    question = only(api.start("payer", GIVEN))
    signed_in.defaults["HTTP_ACCEPT_LANGUAGE"] = language
    for _ in range(2):  # A second click is no answer to that.
        page = send(signed_in, question, "?style=text", value=text)
        assert (page.status_code, words in page.text, done()) == (422, True, [])
    meant = {**as_shown(page), "as_written": page.context["draft"].digest}
    assert signed_in.post(f"/reviews/{question['id']}/", meant).status_code == 302


def test_the_api_refuses_a_no_that_can_only_count_as_yes(host, api):
    host(payer=in_a_node(pay_if_approved), chooser=single(State, only_a_refusal))
    refused = api.send_decision(only(api.start("payer", GIVEN)), "respond", value="no")
    assert "send false" in problems(refused)["value"]
    choice = only(api.start("chooser", {}))
    for another in (False, "reject", "いいえ"):
        assert 'send "no"' in problems(api.send_decision(choice, "respond", value=another))["value"]
    assert api.answer(choice, "no")["output"] == {"ok": False}


@pytest.mark.parametrize(
    ("answer", "usage", "is_doubted"),
    [
        ("Yes, please", {"tested": True}, False),
        ({"approved": False}, {"tested": True}, True),
        (False, {"tested": True}, False),
        (False, {"words": ["reject"]}, True),
        ("Wrong tone", {"text": True}, False),
        ({"do": "continue", "data": "No, don't"}, {"keys": {"do": {}, "data": {}}}, True),
        ({"do": "feedback", "data": "No, don't"}, {"keys": {"do": {}, "data": {}}}, False),
    ],
)
def test_what_may_be_meant_as_no(answer, usage, is_doubted):
    assert misread_answers.may_be_meant_as_no(answer, usage) == is_doubted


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


class Drafted(TypedDict):
    draft: str
    status: Literal["approved", "feedback"]


def test_a_breakpoint_on_an_empty_node_opens_on_the_values_that_its_router_reads(
    host, api, signed_in
):
    builder = StateGraph(Drafted).add_node("write", lambda state: {"draft": "Hello"})
    builder.add_node("wait", lambda state: None).add_edge(START, "write").add_edge("write", "wait")
    builder.add_conditional_edges("wait", lambda s: END if s["status"] == "approved" else "write")
    host(writer=builder.compile(interrupt_before=["wait"]))
    review = only(api.start("writer", {}))
    page = signed_in.get(f"/reviews/{review['id']}/")
    assert (page.context["draft"].kind, "field-status" in page.text) == ("edit", True)
    url, typed = page.request["PATH_INFO"], as_shown(page) | {"type": "edit"}
    assert "This field is required" in signed_in.post(url, typed).text
    assert api.edit(review, status="approved")["status"] == "succeeded"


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


def test_the_second_person_starts_from_the_answer_that_stands(
    host, api, ana, ben, client, django_user_model, done
):
    host(support=parts.support)
    set_rules({"agent": "support", "node": "review", "questions_only": True, **TWO_FROM_FINANCE})
    question = only(api.start("support", TICKET))
    ana.answer(question, {"approved": True, "amount": 100, "email_draft": "Hi"})
    client.force_login(django_user_model.objects.get(username="ben"))
    assert "Answered so far by ana" in client.get(f"/reviews/{question['id']}/").text
    send(client, question)
    assert api.settled(question["run"])["status"] == "succeeded"
    assert done() == [{"paid": 100, "mailed": "Hi"}]


BOOKING = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "seats": {"type": "integer", "default": 2}},
    "required": ["name"],
}
ELICITATION = {
    "type": "mcp_elicitation",
    "tool_name": "book",
    "requests": [
        {"key": "who", "message": "For whom?", "mode": "form", "requested_schema": BOOKING}
    ],
}


@pytest.mark.parametrize(
    ("typed", "response"),
    [
        ({"content-name": "Ada"}, {"action": "accept", "content": {"seats": 2, "name": "Ada"}}),
        ({"action": '"decline"'}, {"action": "decline", "content": {"seats": 2}}),
    ],
)
def test_an_mcp_elicitation_gets_a_form_from_its_schema(
    host, api, signed_in, done, typed, response
):
    builder = StateGraph(State).add_node("tools", lambda state: record(**interrupt(ELICITATION)))
    host(booker=builder.add_edge(START, "tools"))
    question = only(api.start("booker", {}))
    unfilled = send(signed_in, question)
    labels = [field.label for field in unfilled.context["draft"].form]
    assert (question["summary"], labels) == ("For whom?", ["Action", "Name", "Seats"])
    assert list(unfilled.context["draft"].form.errors) == ["field-responses-who-content-name"]
    send(signed_in, question, **{f"responses-who-{name}": text for name, text in typed.items()})
    api.settled(question["run"])
    assert done() == [{"responses": {"who": response}}]


@pytest.mark.parametrize("key", ["question", "pregunta", "mensaje"])
def test_the_words_that_it_asks_are_its_title(host, api, key):
    host(payer=in_a_node(lambda state: interrupt({"importe": 10, key: "¿Pago?"}) and None))
    assert only(api.start("payer", GIVEN))["summary"] == "¿Pago?"
