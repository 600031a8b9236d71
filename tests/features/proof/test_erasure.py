import json
from datetime import timedelta

import pytest
import time_machine
from django.apps import apps
from django.core.management import CommandError
from django.db import DatabaseError, connection
from langchain_core.tools import tool
from langgraph.config import get_store

from approvals.accounts.actors import OPERATOR
from approvals.audit import keys
from approvals.audit.chain import sealed_events
from approvals.db import graph_tables
from approvals.features.erasure.redacting import erase
from approvals.features.erasure.searching import find
from approvals.features.erasure.tables import TABLES
from approvals.features.receipts import verifying as receipts
from approvals.models import AuditEvent, File, Review, Revision
from approvals.notifications.webhooks import add_endpoint
from approvals.sdk import attachment, irreversible
from tests.evidence.test_files import INVOICE
from tests.gate import parts
from tests.graphs.plain import chain
from tests.hosting.test_long_conversations import approve_bills, billing, converse, graph, reply
from tests.support.api import ok, only
from tests.support.audit import unguarded
from tests.support.graphs import Euros, Payment, pay
from tests.support.proof import carry_out, command, paid, pdf_saying
from tests.support.rules import set_rules
from tests.web import world
from tests.web.test_every_page import crawl

pytestmark = pytest.mark.both_databases

NAME = "Zoë Quenneville"


@irreversible(summary="Pay {amount} to {to}")
@tool
def transfer(to: str, amount: Euros) -> dict:
    """Send money."""
    get_store().put(("customers",), to, {"paid": amount})
    get_store().put(("notes",), f"last-{amount}", {"to": to, "paid": amount})
    return {"id": "tr_1", "paid_to": to}


def start(api, to=NAME, amount=900, **more):
    return api.start("payer", parts.calling({"to": to, "amount": amount}), **more)


@pytest.fixture
def customer(host, api, bot, signed_in):
    """Gives the review of a payment, in a run that has put the name wherever it can go."""
    host(payer=parts.agent(transfer))
    add_endpoint(actor=OPERATOR, url="http://127.0.0.1:0/", events=["run.finished"], agent=None)
    review = only(start(api, thread_id=f"chat with {NAME}"))
    signed_in.post(f"/reviews/{review['id']}/comment/", {"comment": f"I rang {NAME.upper()}."})
    ok(
        api.send_decision(
            review, "edit", args={"to": NAME, "amount": 800}, message=f"{NAME} agreed"
        )
    )
    api.settled(review["run"])
    api.decide(only(start(api, "Someone Else", 5)))
    paid(bot, api, payee=NAME, requester=NAME, description=f"For {NAME}", metadata={NAME: 1})
    return review


def places_holding(text="quenneville"):
    """Read every table raw, with none of erasure's own code but the list of LangGraph's."""
    sealed_events()  # On PostgreSQL, sealing would move events between tables meanwhile.
    with connection.cursor() as cursor:
        tables = {
            name: [
                bytes(v) if isinstance(v, memoryview) else v
                for row in cursor.execute(f'SELECT * FROM "{name}"').fetchall()
                for v in row
            ]
            for name in connection.introspection.table_names()
        }
    tables |= {"graph": list(graph_tables.checkpoints()), "items": list(graph_tables.items())}
    return {name for name, values in tables.items() if text in repr(values).lower()}


def test_it_lists_first_and_then_leaves_no_trace(customer, api, data_folder):
    before, listed = places_holding(), command("erase", "zoe QUENNEVILLE")
    assert all(part in listed for part in ("requests: 2", "items in the store: 2", customer["run"]))
    assert (places_holding(), len(before) > 12) == (before, True)
    command("erase", "zoe QUENNEVILLE", "--yes")
    assert places_holding() == set()
    assert not any(b"uenneville" in each.read_bytes() for each in data_folder.glob("*.sqlite3*"))
    assert {"graph", "items", "approvals_revision"} <= places_holding("someone else")
    assert ("notes", "last-800", {"to": "[erased]", "paid": 800}) in graph_tables.items()
    assert "Nothing that can be erased" in command("erase", NAME, "--yes")
    assert sealed_events().filter(action="data.erased").count() == 1


def test_who_approved_what_amount_stays_and_still_verifies(customer, api, auditor_api):
    path = f"/reviews/{customer['id']}/receipt"
    earlier, hashes = api.get(path).text, list(sealed_events().values_list("hash", flat=True))
    register = ok(auditor_api.get("/register"))["items"]
    command("audit", "sign")
    for text in ("Quenneville", "agreed", "I rang"):
        command("erase", text, "--yes")
    kept = ("amount", "currency", "approvers", "outcome", "reference", "created_at", "closed_at")
    for was, now in zip(register, ok(auditor_api.get("/register"))["items"], strict=True):
        assert [*map(was.get, kept)] == [*map(now.get, kept)]
    assert list(sealed_events().values_list("hash", flat=True))[: len(hashes)] == hashes
    assert "is valid" in receipts.verify(earlier, keys.trusted_keys())[0]
    assert "Revision 2 was redacted, and keeps its original digest." in receipts.verify(
        api.get(path).text, keys.trusted_keys()
    )
    assert json.loads(earlier)["revisions"][1]["digest"] == api.review(customer)["digest"]
    command("audit", "sign")
    said = command("audit", "verify")
    assert (said.count("Redacted by the erasure"), "is whole" in said) == (3, True)


@pytest.mark.parametrize("tamper", ["changed", "restored", "claimed", "unsigned"])
def test_any_other_change_is_refused_and_found(customer, tamper):
    original = sealed_events().get(action="review.commented")
    command("erase", NAME, "--yes")
    erasure, other = sealed_events().last(), sealed_events().filter(erased_by=None).first()
    number, changes = {
        "changed": (original.number, {"details": {"message": "All fine"}}),
        "restored": (original.number, {"details": original.details, "erased_by": None}),
        "claimed": (other.number, {"details": {}, "erased_by": erasure.number}),
        "unsigned": (erasure.number, {"details": erasure.details | {"by": "user:rita"}}),
    }[tamper]
    with pytest.raises(DatabaseError, match="append-only"):
        AuditEvent.objects.filter(pk=number).update(**changes)
    with unguarded():
        AuditEvent.objects.filter(pk=number).update(**changes)
    with pytest.raises(CommandError, match="The chain is broken"):
        command("audit", "verify")


def test_an_erasure_does_not_vouch_for_a_forgery(bot, api):
    paid(bot, api, payee=NAME)
    Revision.objects.update(content={"payee": NAME, "amount": 1})
    with pytest.raises(CommandError, match="was altered"):
        command("erase", NAME, "--yes")


@pytest.fixture
def ask_on_one_thread(host, api, done):
    host(payer=chain(Payment, pay))
    return lambda: only(api.start("payer", {"to": NAME, "amount": 1}, thread_id="one"))


def test_unfinished_work_is_named_and_runs_as_approved(ask_on_one_thread, api, bot, done):
    api.decide(ask_on_one_thread())
    waiting, unclaimed, lost = (
        ask_on_one_thread(),
        *(bot.ask_to_pay(n, payee=NAME) for n in (1, 2)),
    )
    for each in (unclaimed, lost):
        ok(api.send_decision(each, "approve"))
    carry_out(bot, lost, "unknown")
    before, said = places_holding(), command("erase", NAME, "--yes")
    assert all(
        each in said.partition("Unfinished")[2]
        for each in (waiting["run"], unclaimed["id"], lost["id"])
    )
    assert places_holding() == before
    assert (api.decide(waiting)["status"], done()) == ("succeeded", [{"paid": 1, "to": NAME}] * 2)
    assert carry_out(bot, unclaimed)["args"]["payee"] == NAME


def test_a_thread_that_goes_on_after_the_listing_is_left_alone(ask_on_one_thread, api):
    api.decide(ask_on_one_thread())
    found = find(actor=OPERATOR, text=NAME)
    waiting = ask_on_one_thread()
    erase(actor=OPERATOR, found=found)
    assert (len(found.unfinished), api.decide(waiting)["status"]) == (1, "succeeded")


def test_nothing_goes_on_from_erased_values(host, api, admin_api, bot):
    host(payer=parts.agent(transfer))
    run = api.decide(only(start(api, thread_id="one")))
    checkpoint = api.history(run)[1]["id"]
    ok(api.send_decision(unclaimed := bot.ask_to_pay(1, payee=NAME), "approve"))
    with time_machine.travel(timedelta(days=8)):
        command("erase", NAME, "--yes")
    follow_up = api.post(
        "/runs", json={"agent": "payer", "input": parts.calling(), "thread_id": "one"}
    )
    fork = admin_api.post(f"/runs/{run['id']}/fork", json={"checkpoint": checkpoint})
    path = f"/reviews/{unclaimed['id']}"
    answers = (follow_up, fork, bot.get(path), bot.post(f"{path}/claim"), api.get(path))
    assert [each.status_code for each in answers] == [409, 409, 404, 404, 200]
    assert places_holding() == set()


def test_totals_and_idempotency_keys_still_hold(bot):
    def ask(key):
        body = {"name": "pay", "args": {"payee": "Zoe Quenneville", "amount": 60}}
        return bot.post("/reviews", json=body, headers={"Idempotency-Key": key}).json()

    when = 'recent_sum("amount", "payee", "1d") <= 100'
    set_rules({"agent": "bot", "action": "pay", "then": "allow", "when": when})
    carry_out(bot, first := ask("pay-quenneville"))
    command("erase", "Quenneville", "--yes")
    assert places_holding() == set()
    assert (ask("pay-quenneville")["id"], ask("another")["status"]) == (first["id"], "pending")


def test_a_file_that_holds_it_goes_and_a_scan_is_named(bot, api, signed_in):
    said = {
        "a.txt": f"Dear {NAME}".encode(),
        "b.pdf": pdf_saying("Zoe Quenneville"),
        "c.pdf": pdf_saying("Terms"),
    }
    args = {name: attachment(content, name) for name, content in said.items()} | {"scan": INVOICE}
    ok(api.send_decision(review := bot.ask("book", args), "reject"))
    listed = command("erase", NAME, "--yes")
    assert ("files: 2" in listed, "invoice.pdf" in listed.partition("cannot be searched")[2]) == (
        True,
        True,
    )
    left = {name: each["base64"] != "[erased]" for name, each in api.review(review)["args"].items()}
    assert (left, File.objects.count()) == (
        {"a.txt": False, "b.pdf": False, "c.pdf": True, "scan": True},
        2,
    )
    assert signed_in.get(f"/reviews/{review['id']}/").text.count("This file was erased") == 2


def test_a_rule_or_an_account_that_holds_it_is_named(bot, api_as):
    set_rules({"agent": "bot", "action": "pay", "name": "VIP", "when": f'args.payee == "{NAME}"'})
    ok(api_as("quenneville").send_decision(bot.ask_to_pay(1, payee=NAME), "reject"))
    said = command("erase", "Quenneville", "--yes").partition("Change these yourself")[2]
    assert all(each in said for each in ("the rule “VIP”", "the account quenneville"))
    assert Review.objects.get().required[0].when == 'args.payee == "Zoë [erased]"'


@pytest.mark.parametrize("text", ["Zoë", "ring", "Approve", "amount", "erased", "TRANSFER"])
def test_what_would_match_too_much_is_refused(host, text):
    host(payer=parts.agent(transfer))
    with pytest.raises(CommandError, match="match too much"):
        command("erase", text, "--yes")
    assert not sealed_events().filter(action="data.erased").exists()


def test_requests_that_share_a_conversation_are_each_erased_and_still_verify(host, api, as_admin):
    host(chat=billing())
    approve_bills(api, range(4))
    command("erase", "Turn 1, from Zoë", "--yes")
    assert (places_holding("turn 1, from"), bool(places_holding("turn 2, from"))) == (set(), True)
    erased = Revision.objects.order_by("pk").values_list("erased_by", flat=True)
    assert [*map(bool, erased)] == [False, True, True, True]
    assert "4 requests" in command("audit", "verify")


def test_a_day_on_which_a_run_began_is_refused(host, api):
    host(chat=graph(reply))
    (run,) = converse(api, range(1))
    with pytest.raises(CommandError, match="match too much"):
        command("erase", run["created_at"][:10], "--yes")


def test_an_actions_name_and_an_accounts_history_stay(bot, api):
    carry_out(bot, ok(api.send_decision(bot.ask("payout", {"payee": "Rita Ash"}), "approve")))
    with pytest.raises(CommandError, match="payout"):
        command("erase", "PAYOUT")
    assert "the account rita" in command("erase", "rita", "--yes")
    assert Review.objects.get().args == {"payee": "[erased] Ash"}
    redacted = sealed_events().exclude(erased_by=None).values_list("action", flat=True)
    assert not {"user.changed", "token.issued"} & set(redacted)


def test_the_page_lists_and_erases(customer, as_admin):
    listed = as_admin.post("/erase/", {"text": NAME})
    assert (f"Erase “{NAME}”" in listed.text, bool(places_holding())) == (True, True)
    done = as_admin.post("/erase/", {"text": NAME, "erase": ""})
    assert ("It has been erased" in done.text, NAME in done.text, places_holding()) == (
        True,
        False,
        set(),
    )
    assert sealed_events().last().actor == "user:root"
    assert as_admin.post("/erase/", {"text": "Zo"}).status_code == 422


@pytest.mark.parametrize("text", ["sayso file", "Media-Type", "holder", "status"])
def test_a_name_that_pages_read_is_not_erased_however_it_is_written(bot, api, as_admin, text):
    ok(api.send_decision(review := bot.ask("book", {"scan": INVOICE}), "reject"))
    assert as_admin.post("/erase/", {"text": text, "erase": ""}).status_code == 422
    for path in (f"/reviews/{review['id']}/", "/exceptions/"):
        assert as_admin.get(path).status_code == 200
    assert as_admin.post("/erase/", {"text": NAME}).status_code == 200
    assert not sealed_events().filter(action="data.erased").exists()


def test_a_store_that_never_got_its_table_holds_nothing(as_admin, data_folder):
    (data_folder / graph_tables.STORE).touch()
    assert "Nothing that can be erased" in as_admin.post("/erase/", {"text": NAME}).text


def test_half_a_character_breaks_neither_the_page_nor_the_command(as_admin):
    body = '--b\r\nContent-Disposition: form-data; name="text"\r\n\r\nJane +2D0-\r\n--b--\r\n'
    kind = "multipart/form-data; boundary=b; charset=utf-7"
    page = as_admin.generic("POST", "/erase/", body, content_type=kind)
    assert (page.status_code, "Nothing that can be erased" in page.text) == (200, True)
    with pytest.raises(CommandError, match="half of a surrogate pair"):
        command("erase", "Jane \udcff")


def test_every_page_opens_afterwards(host, api, api_as, admin_api, as_admin, bot, signed_in, done):
    world.build(host, api, api_as("ana", groups=["finance"]), admin_api, bot, signed_in)
    for text in ("acct-1", "Acme", "finance", "called them"):
        assert "Erased from" in command("erase", text, "--yes")
    erased = [each.get_absolute_url() for each in Review.objects.exclude(erased_at=None)]
    pages = crawl(as_admin, "en", ["/audit/", "/register/", "/exceptions/", *erased])
    assert sum("[erased]" in text for text in pages.values()) > 50
    for url in erased:
        assert as_admin.get(f"{url}receipt.json").status_code == 200
    assert "is whole" in command("audit", "verify")


NEVER_A_CUSTOMERS = {
    "Agent", "Confirmation", "Endpoint", "File", "FileContent", "Heartbeat", "Mention",
    "Preferences", "RetryVote", "Signature", "StoredRule", "Token", "UnsealedEvent",
    "SlackConnection", "SlackAccount", "SlackCode", "SlackMessage", "SlackItem", "ToolServer",
    "ServerTool", "HeldCall", "WatchedCall", "RemoteCall",
    "ChangeRequest",  # It is emptied when its review closes.
}  # fmt: skip
OUR_OWN_WORDS = """
    action actor allowed caller channel checkpoint confirmed_with dialect digest ending event fate
    fingerprint forked_at groups hash key kind medium next not_run path payment previous_hash
    recipient request_digest resolution sent_to slot status stream_modes task tool_call type
    used_by node tool rounds consents distance waits_for duplicate_key duplicate_recipe first_key
    server model
"""


def test_no_new_field_is_forgotten():
    kinds = ("TextField", "CharField", "BinaryField")
    for model in apps.get_app_config("approvals").get_models():
        texts = {each.name for each in model._meta.fields if each.get_internal_type() in kinds}
        texts -= {*(TABLES[model].names if model in TABLES else ()), *OUR_OWN_WORDS.split()}
        assert not texts or model.__name__ in NEVER_A_CUSTOMERS, (model, texts)
