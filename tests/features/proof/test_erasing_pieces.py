"""A name is also erased where it was cut, split or written into a file's name."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from approvals.features.erasure.matching import Needle
from approvals.sdk import attachment
from tests.evidence import parts
from tests.evidence.parts import THEIRS, person, result, then_pay
from tests.features.proof.test_erasure import places_holding
from tests.policy.parts import browser_of
from tests.support.api import ok, only
from tests.support.forms import fill
from tests.support.proof import command, paid

pytestmark = pytest.mark.both_databases

NAME, ADDRESS = "Marisol Quenneville", "12 Larkspur Lane, Ottery"


def everything_shown(review):
    client, path = browser_of("root"), f"/reviews/{review['id']}/"
    exports = ("/register/export.csv", "/audit/export.csv", "/audit/export.jsonl")
    pages = [client.get(each) for each in (path, f"{path}receipt/", "/audit/", "/register/")]
    files = [b"".join(client.get(each).streaming_content).decode() for each in exports]
    return " ".join([*(page.text for page in pages), *files]).lower()


@pytest.mark.parametrize("gap", [118, 124, 130])
def test_a_passage_that_was_cut_in_the_name_keeps_no_piece(host, api, admin_api, done, gap):
    filler = ("so " * 60)[:gap].strip()
    letter = f"{'x ' * 80}{NAME} {filler} {THEIRS} {filler} {NAME}{' x' * 80}"
    host(clerk=parts.clerk())
    said = [*person("Pay INV-7"), *result("read_email", letter)]
    api.decide(review := only(api.start("clerk", then_pay(said, iban=THEIRS))))
    command("erase", NAME, "--yes")
    assert places_holding("marisol") | places_holding("quenneville") == set()
    assert not any(piece in everything_shown(review) for piece in ("marisol", "quenneville"))


def test_someone_else_with_that_first_name_stays_even_where_it_is_cut(bot, api, admin_api):
    paid(bot, api, payee=f"{'x ' * 34}{NAME}")
    other = paid(bot, api, payee=f"{'x ' * 34}Marisol Abernethy-Vance")
    command("erase", NAME, "--yes")
    (found,) = search("marisol")
    assert (str(found.id), "marisol..." in found.words) == (other["id"], True)


def search(words):
    return browser_of("root").get("/", {"view": "all", "q": words}).context["page"].items


@pytest.mark.parametrize(
    ("text", "args", "pieces"),
    [
        (NAME, {"scan": attachment(b"\xff", "Marisol_Quenneville-id.jpg")}, NAME),
        (NAME, {"path": "/in/marisol-quenneville.pdf", "as": "MarisolQuenneville"}, NAME),
        (NAME, {"first_name": "Marisol", "last_name": "Quenneville"}, NAME),
        (ADDRESS, {"address": "12 Larkspur Lane\r\nOttery"}, "Larkspur Ottery"),
        (ADDRESS, {"html": "12 Larkspur Lane,<br />\nOttery"}, "Larkspur Ottery"),
        (NAME, {"body": "> > Marisol\r\n> > Quenneville wrote"}, NAME),
        ("Marisol Quenneville-Voss", {"path": "marisol.quenneville.voss.txt"}, NAME),
        (ADDRESS, {"address": ["12 Larkspur Lane", "Ottery"]}, "Larkspur Ottery"),
        ("12 Larkspur Lane Ottery", {"address": f"At {ADDRESS}."}, "Larkspur Ottery"),
    ],
)
def test_it_is_found_however_its_words_are_parted(bot, api, admin_api, text, args, pieces):
    ok(api.send_decision(review := bot.ask("ship", args), "reject"))
    command("erase", text, "--yes")
    for piece in pieces.lower().split():
        assert (places_holding(piece), piece in everything_shown(review)) == (set(), False)
    assert "is whole" in command("audit", "verify")


def test_only_whole_words_are_read_across_two_values():
    value = {"status": "approved", "by": "Miller"}
    assert Needle("Ed Miller").struck(value) == value


@pytest.mark.parametrize("written", ["Root", "user: ROOT", "\uff52oot", '"root" <r@example.com>'])
def test_a_self_approval_is_flagged_under_any_spelling_and_stays_so(bot, admin_api, written):
    paid(bot, admin_api, requester=written)
    for _ in range(2):
        (entry,) = ok(admin_api.get("/register", params={"exception": "by_requester"}))["items"]
        assert entry["approvers"] == ["root"]
        command("erase", "root", "--yes")


def test_no_word_that_is_stored_breaks_a_page(host, api, bot, admin_api, done):
    host(clerk=parts.clerk())
    api.edit(review := only(api.start("clerk", then_pay(parts.invoice()))), amount=5)
    paid(bot, api, requester="root", description="For Acme")
    words = ["root", "rita", "Acme", "INV-7", "vendor", "iban", "payee", "currency", "\u0301ab.cd"]
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        for word in words:
            assert fill(browser_of("root"), "/erase/", text=word, erase="").status_code < 500
            assert everything_shown(review)
    assert "is whole" in command("audit", "verify")
