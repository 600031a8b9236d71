"""The form for an answer, and what it sends."""

from decimal import Decimal
from typing import Literal, TypedDict

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from approvals.domain import answer_forms, misread_answers
from tests.answers import parts
from tests.answers.parts import GIVEN, TICKET, in_a_node, pay_if_approved
from tests.graphs.plain import record
from tests.support.api import ok, only, problems
from tests.support.graphs import single
from tests.support.rules import TWO_FROM_FINANCE, set_rules


class State(TypedDict, total=False):
    ok: bool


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
    chooser = single(State, lambda state: {"ok": interrupt("Pay?") != "no"})
    host(payer=in_a_node(pay_if_approved), chooser=chooser)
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


@pytest.fixture
def half_answered(host, api, ana, ben, done):
    """A question that needs two people, and that Ana has answered."""
    host(support=parts.support)
    set_rules({"agent": "support", "node": "review", "questions_only": True, **TWO_FROM_FINANCE})
    question = only(api.start("support", TICKET))
    ana.answer(question, {"approved": True, "amount": 100, "email_draft": "Hi"})
    return f"/reviews/{question['id']}/"


def test_whoever_has_answered_is_told_so(half_answered, ana, client, django_user_model):
    client.force_login(django_user_model.objects.get(username="ana"))
    page = client.get(half_answered)
    assert "You have already answered this" in page.text
    assert "After you" not in page.text
    question = ana.review({"id": page.context["review"].id})
    again = ana.send_decision(question, "respond", value=question["decisions"][0]["value"])
    assert "already answered this" in ok(again, 409)["detail"]
    another = client.post(f"{half_answered}preview/", as_shown(page, amount="90"))
    assert "the earlier ones stop counting. After you, this still needs one person" in another.text


def test_a_late_answer_is_judged_as_it_was_typed(half_answered, ana, client, django_user_model):
    client.force_login(django_user_model.objects.get(username="ben"))
    page = client.get(half_answered)
    question = ana.review({"id": page.context["review"].id})
    ana.answer(question, {"approved": True, "amount": 80, "email_draft": "Hi"})
    late = client.post(half_answered, as_shown(page))
    assert (late.status_code, "This is another answer" in late.text) == (409, True)
    assert "Nobody else is needed" not in late.text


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


def test_a_choice_that_the_code_needs_cannot_be_left_out(host, api, signed_in, done):
    def confirm(state):
        reply = interrupt({"message": "Book Oslo?", "amount": 361.5})
        if reply["action"] == "book":
            record(booked=reply.get("amount"))

    host(trips=single(State, confirm))
    question = only(api.start("trips", {}))
    assert "Choose one of the options." in send(signed_in, question).text
    assert api.review(question)["decisions"] == []
    assert send(signed_in, question, action='"book"').status_code == 302
    assert (api.settled(question["run"])["status"], done()) == ("succeeded", [{"booked": 361.5}])


def test_nor_can_one_inside_an_object(host, api, signed_in, done):
    def confirm(state):
        reply = interrupt("Book Oslo?")
        if reply["trip"]["action"] == "book":
            record(booked=True)

    host(trips=single(State, confirm))
    question = only(api.start("trips", {}))
    refused = send(signed_in, question)
    assert refused.status_code == 422
    assert refused.context["draft"].form.errors == {
        "field-trip-action": ["Choose one of the options."]
    }
    assert send(signed_in, question, **{"trip-action": '"book"'}).status_code == 302
    assert (api.settled(question["run"])["status"], done()) == ("succeeded", [{"booked": True}])


@pytest.mark.parametrize(
    ("answer", "unmade"),
    [({}, []), ({"car": {}}, []), ({"car": {"days": 2}}, [("car", "size")])],
)
def test_a_choice_inside_an_optional_object_is_needed_once_that_is_begun(answer, unmade):
    car = {"optional": True, "keys": {"size": {"words": ["small"]}, "days": {"number": True}}}
    schema = answer_forms.schema_for({"keys": {"car": car}})
    assert list(answer_forms.unmade_choices(schema, answer)) == unmade
