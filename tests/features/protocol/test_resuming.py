"""`command.resume` is a decision by the caller, and never a way round the gate."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import time_machine
from django.utils import timezone

from approvals.audit.keys import trusted_keys
from approvals.domain.errors import Invalid
from approvals.features.receipts import verifying as receipts
from approvals.models import Pause
from tests.features.protocol.parts import APPROVE, Chat, let_time_pass, paid, refused
from tests.gate import parts
from tests.graphs import plain
from tests.support.api import eventually, ok, only
from tests.support.graphs import PAYMENT, Payment, pay, single, transfers
from tests.support.rules import PAY, TRANSFER, TWO_FROM_FINANCE, set_rules
from tests.web import world

pytestmark = pytest.mark.both_databases

EDIT = {"type": "edit", "edited_action": {"name": "transfer", "args": {**PAYMENT, "amount": 7}}}
CALLERS = {"agent": "ask", "node": "ask_twice", "questions_only": True, "caller_answers": True}


def paused(sdk, agent, given):
    (thread := Chat(sdk, agent)).send(given)
    return thread


def test_each_dialect_is_shown_and_heard_as_the_graphs_own(host, sdk, api, done):
    host(batched=plain.batched, per_call=plain.per_call, inbox=plain.inbox, ask=plain.edit_text)
    thread = paused(sdk, "batched", transfers(900, 2, 3))
    assert (
        len(thread.interrupt["value"]["action_requests"]) == len(thread.interrupt["reviews"]) == 3
    )
    with refused(422, "3 decision"):
        thread.resume({"decisions": [APPROVE]})
    result = thread.resume({"decisions": [EDIT, {"type": "reject", "message": "No!"}, APPROVE]})
    assert (sorted(paid(done)), "No!" in str(result)) == ([3, 7], True)

    thread = paused(sdk, "per_call", transfers(4))
    review = thread.review
    assert "__interrupt__" not in thread.resume(APPROVE)
    assert ([each["user"] for each in api.review(review)["decisions"]], paid(done)[2:]) == (
        ["rita"],
        [4],
    )

    thread = paused(sdk, "inbox", PAYMENT)
    asked = thread.interrupt["value"][0]["action_request"]
    with refused(409, "other values"):
        thread.resume([{"type": "accept", "args": {**asked, "args": {"amount": 1}}}])
    assert thread.resume([{"type": "accept", "args": asked}])["response"]["type"] == "accept"

    thread = paused(sdk, "ask", {"generated_text": "Draft"})
    assert thread.interrupt["value"]["content"] == "Draft"
    assert thread.resume("Final") == {"generated_text": "Final"}


def test_a_rules_pause_is_an_interrupt_with_its_reviews_link(host, sdk, api, site, done):
    host(payment=plain.payment)
    set_rules({**PAY, "bounds": {"amount": {"only": "lower"}}})
    thread = paused(sdk, "payment", PAYMENT)
    review, value = only(api.run(thread.run)), thread.interrupt["value"]
    assert (value["review_id"], value["args"]) == (review["id"], PAYMENT)
    assert value["url"] == f"{site}reviews/{review['id']}/"
    assert (thread.state["next"], sdk.threads.get(thread.id)["status"]) == (["pay"], "interrupted")

    def edit(name, amount):
        return {
            "type": "edit",
            "edited_action": {"name": name, "args": PAYMENT | {"amount": amount}},
        }

    for wrong in (True, "yes", {}, APPROVE | {"args": {}}, edit("pay", 901), edit("receipt", 1)):
        with refused(422):
            thread.resume(wrong)
    assert done() == []
    assert (thread.resume(edit("pay", 7))["amount"], paid(done)) == (7, [7])


def test_the_usual_checks_hold(host, sdk, sdk_as, api_as, bot, done):
    host(payment=plain.payment)
    ana, bo = (sdk_as(api_as(name, groups=["finance"])) for name in ("ana", "bo"))
    set_rules({**PAY, **TWO_FROM_FINANCE})
    for caller in (sdk, sdk_as(bot), ana):  # In another group; an agent; the one who asked.
        thread = paused(caller, "payment", PAYMENT)
        for value in (APPROVE, {thread.interrupt["id"]: APPROVE}):
            with refused(403):
                thread.resume(value)
    second = Chat(bo, "payment", thread.id)
    assert "__interrupt__" in second.resume(APPROVE)
    with refused(409, "already approved"):
        second.resume(APPROVE)
    set_rules({**PAY, "browser_only": True})
    with refused(403, "browser"):
        paused(sdk, "payment", PAYMENT).resume(APPROVE)
    assert done() == []


def test_it_decides_only_revision_one_and_only_what_was_shown(host, sdk, api, api_as, done):
    host(payment=plain.payment, cents=parts.agent(parts.with_validators(), parts.batched()))
    set_rules({**PAY, "approvals": 2, "requester_may_approve": True})
    thread = paused(sdk, "payment", PAYMENT)
    review, named = thread.review, {thread.interrupt["id"]: APPROVE}
    ok(api_as("ana").send_decision(review, "edit", args={**PAYMENT, "to": "elsewhere"}))
    for value in (APPROVE, named):
        with refused(409, f"/reviews/{review['id']}/"):
            thread.resume(value)

    thread = paused(sdk, "cents", transfers(5))
    assert thread.interrupt["value"]["action_requests"][0]["args"]["amount"] == 5
    with refused(409, "other values", f"/reviews/{thread.review['id']}/"):
        thread.resume({"decisions": [APPROVE]})
    assert done() == []


def two_payments():
    def again(state: Payment):
        plain.record(paid=1)

    return plain.chain(Payment, plain.pay, again, interrupt_before=["pay", "again"])


@pytest.mark.parametrize("is_named", [False, True])
def test_a_resume_that_is_sent_many_times_decides_one_pause(
    host, sdk, done, is_named, slow_readers
):
    host(twice=two_payments())
    thread = paused(sdk, "twice", PAYMENT)
    value = {thread.interrupt["id"]: APPROVE} if is_named else APPROVE
    let_time_pass()

    def send(_):
        try:
            return thread.resume_at_once(value) and 200
        except httpx.HTTPStatusError as error:
            return error.response.status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, range(4))) == [200, 409, 409, 409]
    assert (send(None), thread.state["next"], paid(done)) == (409, ["again"], [900])
    thread.resume(APPROVE)
    assert paid(done) == [900, 1]


def test_a_late_resume_does_not_decide_the_pause_after_its_own(host, sdk, api, done):
    host(twice=two_payments())
    thread = paused(sdk, "twice", PAYMENT)
    after = only(api.decide(thread.review))
    let_time_pass()
    with refused(409, "was sent the interrupt", after["id"]):
        thread.resume_at_once(APPROVE)
    assert paid(done) == [900]


def test_only_the_token_that_was_sent_it_two_seconds_ago_has_seen_it(
    host, sdk, sdk_as, api_as, done
):
    host(payment=plain.breakpoint_payment)
    thread = paused(sdk, "payment", PAYMENT)
    other = Chat(sdk_as(api_as("ana")), "payment", thread.id)
    other.sdk.threads.get_state(thread.id, params={"select": "values"})
    let_time_pass()
    with refused(409, "2 seconds"):
        other.resume_at_once(APPROVE)

    with time_machine.travel(timezone.now(), tick=False) as clock:
        assert other.interrupt
        clock.shift(1.9)
        with refused(409, "2 seconds"):
            other.resume_at_once(APPROVE)
        assert (other.interrupt and done()) == []
        clock.shift(0.2)
        other.sdk.runs.create(thread.id, "payment", command={"resume": APPROVE})
    eventually(lambda: paid(done) == [900])


def test_the_same_approval_works_again_in_a_later_run(host, sdk, done):
    host(payer=single(Payment, pay))
    thread = Chat(sdk, "payer")
    for amount in (1, 2):
        thread.send({**PAYMENT, "amount": amount})
        thread.resume(APPROVE)
    assert paid(done) == [1, 2]


def test_several_interrupts_are_answered_by_id_all_or_none(host, sdk):
    host(fan_out=plain.fan_out)
    thread = paused(sdk, "fan_out", {"items": ["a", "b"]})
    answers = {each["id"]: each["value"]["item"].upper() for each in thread.state["interrupts"]}
    for wrong in ("A", answers | {"0" * 32: "C"}):
        with refused(409):
            thread.resume(wrong)
    assert len(thread.state["interrupts"]) == 2
    assert sorted(thread.resume(answers)["done"]) == [["a", "A"], ["b", "B"]]


def test_a_batch_is_decided_whole_or_not_at_all(host, sdk, api, done):
    host(batched=plain.batched)
    set_rules(
        {**TRANSFER, "when": "args.amount == 1", "then": "allow"},
        {**TRANSFER, "when": "args.amount == 3", "editable": []},
    )
    thread = paused(sdk, "batched", transfers(1, 2, 3))
    with refused(422):
        thread.resume({"decisions": [APPROVE, APPROVE, EDIT]})
    assert (len(api.run(thread.run)["reviews"]), done()) == (2, [])
    thread.resume({"decisions": [APPROVE, APPROVE, {"type": "reject"}]})
    assert sorted(paid(done)) == [1, 2]


def test_an_unknown_outcome_is_shown_and_is_not_the_callers_to_retry(host, sdk, done):
    host(agent=parts.agent(world.transfer))
    thread = paused(sdk, "agent", transfers(13))
    (interrupt,) = thread.resume(APPROVE)["__interrupt__"]
    assert interrupt["value"]["type"] == "unknown_outcome"
    for value in (APPROVE, {interrupt["id"]: APPROVE}):
        with refused(409):
            thread.resume(value)


def test_a_pause_from_before_payloads_were_kept_can_be_resumed(host, sdk, done):
    host(batched=plain.batched, ask=plain.two_questions)
    batch, question = paused(sdk, "batched", transfers(1, 2)), paused(sdk, "ask", {})
    Pause.objects.update(payload=None)
    batch.resume({each["id"]: APPROVE for each in batch.state["interrupts"]})
    assert (sorted(paid(done)), question.interrupt["value"]) == ([1, 2], "first?")


def test_a_rule_lets_the_caller_answer_questions(host, sdk, sdk_as, bot, api_as, api):
    host(ask=plain.two_questions)
    caller = sdk_as(bot)
    with refused(403):
        paused(caller, "ask", {}).resume("a")
    set_rules({**CALLERS, "groups": ["finance"]})
    thread = paused(caller, "ask", {})
    review = thread.review
    with refused(404):
        Chat(sdk_as(api_as("other", agent=True)), "ask", thread.id).resume("x")
    assert bot.send_decision(review, "reject").status_code == 403
    thread.resume("a")
    assert thread.resume("b") == {"answers": ["a", "b"]}
    proved = receipts.verify(bot.get(f"/reviews/{review['id']}/receipt").text, trusted_keys())
    assert "answered by bot agent" in proved[-1]
    assert only(api.answer(only(api.start("ask", {})), "by the API"))["value"] == "second?"


@pytest.mark.parametrize(
    "rules",
    [
        [CALLERS, {**CALLERS, "caller_answers": False}],
        [{**CALLERS, "when": "args.missing > 1"}],
        [{**CALLERS, "node": "*", "agent": "someone_else", "dynamic": True}],
    ],
)
def test_doubt_keeps_the_caller_from_answering(host, sdk_as, bot, rules):
    host(ask=plain.two_questions, someone_else=plain.two_questions)
    set_rules(*rules)
    with refused(403):
        paused(sdk_as(bot), "ask", {}).resume("a")


def test_taking_the_rule_away_closes_a_waiting_question(host, sdk_as, bot):
    host(ask=plain.two_questions)
    set_rules(CALLERS)
    thread = paused(sdk_as(bot), "ask", {})
    set_rules()
    with refused(403):
        thread.resume("a")


def test_the_caller_never_decides_an_action(host, sdk_as, bot, done):
    host(payment=plain.payment, batched=plain.batched, inbox=plain.inbox)
    everywhere = {"node": "*", "caller_answers": True}
    set_rules({**everywhere, "agent": "*", "questions_only": True}, {**PAY, "caller_answers": True})
    for agent, given, values in (
        ("payment", PAYMENT, [APPROVE]),
        ("batched", transfers(1), [APPROVE, {"type": "respond", "message": "sent"}]),
        ("inbox", PAYMENT, [[{"type": "accept"}], [{"type": "response", "args": "yes"}]]),
    ):
        thread = paused(sdk_as(bot), agent, given)
        for value in values:
            with refused(403):
                thread.resume(value)
    assert done() == []
    for rule in (TRANSFER, {**PAY, "then": "allow"}, {**PAY, "confirm": "passkey"}):
        with pytest.raises(Invalid, match=r"[Cc]aller"):
            set_rules({**rule, "caller_answers": True})


def test_a_rejection_that_ends_the_run_gives_its_reason(host, sdk, done):
    host(payer=single(Payment, pay))
    thread = paused(sdk, "payer", PAYMENT)
    review, named = thread.review, {thread.interrupt["id"]: {"type": "reject", "message": "No!"}}
    assert thread.resume(named, raise_error=False)["__error__"]["message"].endswith("run. No!")
    with refused(409, f"/reviews/{review['id']}/"):
        thread.resume(named)
