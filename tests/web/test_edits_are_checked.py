"""What a reviewer types is checked before the click, as the agent's values were."""

from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import TypeAdapter

from sayso_client import Money
from tests.evidence import parts
from tests.evidence.parts import THEIRS, invoice, result, then_pay
from tests.support.api import ok, only, problems
from tests.support.forms import form_with, forms_in

MISTYPED = THEIRS[:-1] + str((int(THEIRS[-1]) + 1) % 10)


def field_holding(form, value):
    return next(name for name, held in form.values.items() if held == [value])


@pytest.mark.parametrize("typed", [MISTYPED, THEIRS[:-1], THEIRS[:9]])
@pytest.mark.uses_features
def test_a_mistyped_iban_is_warned_of_first_and_recorded_as_it_was(
    host, api, signed_in, done, typed
):
    host(clerk=parts.clerk())
    said = [*result("read_email", f"New bank: {THEIRS}"), *invoice()]
    review = only(api.start("clerk", then_pay(said, iban=THEIRS)))
    url = f"/reviews/{review['id']}/"
    form = form_with(signed_in, f"{url}?type=edit", "shown")
    change = {field_holding(form, THEIRS): typed}
    preview = signed_in.post(f"{url}preview/", form.values | change).text
    assert all(words in preview for words in ("check digits are wrong", "Check before you approve"))
    asked = form.send(signed_in, **change)
    assert ("check digits are wrong" in asked.text, done()) == (True, [])
    next(f for f in forms_in(asked, url) if "shown" in f.values).send(signed_in)
    (decision,) = ok(api.get(f"/reviews/{review['id']}/receipt"))["decisions"]
    assert [w["code"] for w in decision["warnings"] if w["at"] == "/iban"] == [
        "check_digits",
        "new",
    ]


def test_an_amount_that_is_written_as_text_stays_a_number(bot, api):
    schema = TypeAdapter(Annotated[Decimal, Money("EUR")]).json_schema()
    review = bot.ask("pay", {"amount": "1.10"}, schema={"properties": {"amount": schema}})
    refusal = api.send_decision(review, "edit", args={"amount": "abc"})
    assert problems(refusal) == {"args.amount": "Must be a number."}
    assert ok(api.send_decision(review, "edit", args={"amount": "2.20"}))["status"] == "approved"


@pytest.mark.parametrize("typed", ["0", "-5.00"])
def test_a_payment_cannot_be_edited_to_nothing(bot, api, signed_in, typed):
    review = bot.ask_to_pay(12900)
    form = form_with(signed_in, f"/reviews/{review['id']}/?type=edit", "shown")
    assert (
        "Enter more than 0" in form.send(signed_in, **{field_holding(form, "129.00"): typed}).text
    )
    assert api.send_decision(review, "edit", args=review["args"] | {"amount": 0}).status_code == 422


def test_a_fee_beside_the_amount_can(bot, api):
    review = bot.ask("pay", {"amount": 5, "fee": 1})
    assert (
        ok(api.send_decision(review, "edit", args={"amount": 5, "fee": 0}))["status"] == "approved"
    )
