"""The register, Exceptions and the exports hide nothing, and count only what was done."""

import csv
import io
import json
from datetime import timedelta

import openpyxl
import pytest
import time_machine
from django.utils import timezone

from approvals.features.register.payees import payee_in
from approvals.features.register.references import reference_in
from tests.support.api import ok
from tests.support.forms import forms_in
from tests.support.proof import carry_out, paid
from tests.support.rules import set_rules
from tests.web import world
from tests.web.test_every_page import reachable

pytestmark = pytest.mark.both_databases

PAY = {"agent": "bot", "action": "pay"}


def flagged(api, exception):
    return len(ok(api.get("/register", params={"exception": exception}))["items"])


def download(client, path):
    return b"".join(client.get(path).streaming_content)


@pytest.mark.parametrize(("pauses", "count"), [((60, 2, 60), 1), ((60, 60, 60), 0)])
def test_haste_is_seen_in_a_middle_stage(bot, api_as, auditor_api, pauses, count):
    apis = [api_as(name, groups=[name]) for name in "abc"]
    set_rules(*({**PAY, "groups": [name], "stage": n} for n, name in enumerate("abc", 1)))
    review = bot.ask_to_pay(1)
    with time_machine.travel(timezone.now()) as clock:
        for api, seconds in zip(apis, pauses, strict=True):
            clock.shift(timedelta(seconds=seconds))
            ok(api.send_decision(review, "approve"))
    assert flagged(auditor_api, "hasty") == count


def test_what_never_ran_was_not_done_despite_a_warning(bot, api, auditor_api):
    ok(api.send_decision(review := bot.ask("pay", {"iban": "DE00370400440532013000"}), "approve"))
    assert flagged(auditor_api, "despite_warning") == 0
    carry_out(bot, review)
    assert flagged(auditor_api, "despite_warning") == 1


def test_done_leaves_out_what_the_provider_has_only_accepted(bot, api, as_auditor):
    paid(bot, api, 100, result={"not_yet": None})
    paid(bot, api, 2000, result={"not_yet": "It is pending."})
    (total,) = as_auditor.get("/register/").context["totals"]
    assert (str(total.done), str(total.listed)) == ("€1.00", "€21.00")


def test_an_edit_shows_however_deep_or_far_in_it_lies(bot, api, as_auditor):
    def args(account, quantity):
        return {"body": f"{'Hello. ' * 90}Pay to {account}.", "lines": [{"quantity": quantity}]}

    ok(api.send_decision(bot.ask("mail", args("ours", 1)), "edit", args=args("THEIRS", 7)))
    for text in (as_auditor.get("/register/").text, download(as_auditor, "/register/export.csv")):
        assert all(part in str(text) for part in ("Pay to THEIRS", "lines/0/quantity: 1"))


def test_each_amount_has_its_currencys_decimals_in_a_sheet(bot, api, as_auditor):
    for currency in ("JPY", "EUR", "KWD"):
        paid(bot, api, 5000, currency=currency)
    sheet = openpyxl.load_workbook(io.BytesIO(download(as_auditor, "/register/export.xlsx"))).active
    assert [cell.number_format for cell in sheet["C"][1:]] == ["#,##0", "#,##0.00", "#,##0.000"]


@pytest.mark.parametrize(
    ("args", "payee"),
    [
        ({"beneficiary": {"name": "Acme", "iban": "DE89"}}, "Acme"),
        ({"from_account": "1", "toAccount": "2"}, "2"),
        ({"customer_email": "a@example.com", "valid_to": "2031"}, "a@example.com"),
        ({"lines": [{"payee": "A"}, {"payee": "B"}]}, "A, B"),
        ({"order": "7"}, ""),
        ("Wire 250 to Acme?", ""),
        ({"messages": [{"type": "ai", "content": "Hello", "to": "A"}] * 20}, "A"),
    ],
)
def test_the_payee(args, payee):
    assert payee_in(args) == payee


@pytest.mark.parametrize(
    ("result", "reference"),
    [
        ("Paid EUR120 for INV-7 on 2031-01-02 as tr_9X.", "tr_9X"),
        ({"outcome": "Confirmation #88213"}, "#88213"),
        ({"confirmationNumber": 5512}, "5512"),
        ("Paid 120.00 for INV-7", ""),
    ],
)
def test_the_reference(result, reference):
    assert reference_in(result, {"invoice": "INV-7"}) == reference


def test_the_audit_export_says_what_was_approved(bot, api, as_auditor):
    set_rules({**PAY, "name": "Every payment"})
    review = bot.ask_to_pay(900, summary="Pay {amount}")
    ok(api.send_decision(review, "edit", args=review["args"] | {"amount": 800}))
    rows = csv.DictReader(download(as_auditor, "/audit/export.csv").decode().splitlines())
    (edit,) = (row for row in rows if row["action"] == "review.edited")
    assert (edit["summary"], json.loads(edit["values"])["amount"]) == ("Pay €8.00", 800)
    events = map(json.loads, download(as_auditor, "/audit/export.jsonl").splitlines())
    assert next(e for e in events if e["action"] == "review.proposed")["summary"] == "Pay €9.00"
    closed_rows = "".join(
        p.partition("</summary>")[0] for p in as_auditor.get("/audit/").text.split("<summary>")[1:]
    )
    assert "<span>Every payment</span>" in closed_rows


def test_an_auditor_is_offered_no_form_but_their_own(
    host, api, api_as, bot, admin_api, as_auditor, signed_in, done
):
    world.build(host, api, api_as("ana", groups=["finance"]), admin_api, bot, signed_in)
    actions = {
        form.action
        for url, page in reachable(as_auditor, "en", ["/", "/?view=all"])
        if page
        for form in forms_in(page, url)
    }
    assert {action.split("/")[1] for action in actions} == {"preferences", "tokens"}


def test_an_auditor_has_no_deputies(as_auditor):
    assert as_auditor.get("/deputies/").status_code == 403


@pytest.mark.parametrize(
    "path", ["register/export.csv", "register/export.xlsx", "audit/export.csv"]
)
def test_an_export_whose_filter_cannot_be_read_gives_the_page_and_no_file(as_auditor, path):
    response = as_auditor.get(f"/{path}?since=2031-02-01&until=2031-01-01")
    assert (response.status_code, response.streaming) == (422, False)
    assert "The last day cannot be before the first." in response.text
