import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.domain.errors import Invalid
from approvals.web.forms.schema import SchemaForm
from sayso_client.shared import schemas, validation
from sayso_client.shared.values import dumps
from tests.support.api import MONEY

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
)


def submit(schema, value, **typed):
    """Send the form as a browser would, with these fields retyped."""
    shown = SchemaForm(schema=schema, value=value)
    data = {
        name: re.sub(r"\r\n|\r|\n", "\r\n", field.initial).replace("\0", "\ufffd")
        for name, field in shown.fields.items()
        if name in shown.slots
    }
    form = SchemaForm(
        data | {f"field-{k}": v for k, v in typed.items()}, schema=schema, value=value
    )
    return form.value if form.is_valid() else {k: v[0] for k, v in form.errors.items()}


@given(st.dictionaries(st.text(max_size=6), json_values, max_size=5))
def test_an_untouched_form_changes_no_value_and_no_type(args):
    assert dumps(submit(schemas.infer(args), args)) == dumps(args)


@pytest.mark.parametrize(
    ("value", "typed", "expected"),
    [
        ("007", "008", "008"),
        (5, "6", 6),
        (5, "6,5", 6.5),
        (2**70, str(2**70 + 1), 2**70 + 1),
        (True, "false", False),
        ("a\nb", "a\r\nc", "a\nc"),
        ("text", "", ""),
        (["a"], "b\r\n c \r\n", ["b", "c"]),
        ([[1]], "[[2]]", [[2]]),
        (None, "5", 5),
    ],
)
def test_typing_keeps_the_field_s_type(value, typed, expected):
    args = {"x": value}
    assert dumps(submit(schemas.infer(args), args, x=typed)) == dumps({"x": expected})


@pytest.mark.parametrize(
    ("value", "typed", "message"),
    [(5, "1,234", "thousands"), (5, "five", "a number"), (5, "", "required"), ([1], "[1,", "JSON")],
)
def test_what_cannot_be_read_is_said_beside_its_field(value, typed, message):
    assert message in submit(None, {"x": value}, x=typed)["field-x"]


def test_a_nested_object_gets_a_field_for_each_part():
    args = {"payee": {"name": "A", "iban": "DE1"}}
    assert submit(None, args, **{"payee-iban": "DE2"}) == {"payee": {"name": "A", "iban": "DE2"}}


def test_an_amount_is_read_in_the_currency_that_the_form_ends_with():
    args = {"amount": 12900, "currency": "EUR"}
    assert submit(MONEY, args, amount="89,00") == {"amount": 8900, "currency": "EUR"}
    assert submit(MONEY, args, currency="JPY") == {"amount": 129, "currency": "JPY"}
    assert "known currency" in submit(MONEY, args, currency="euros")["field-amount"]


def test_an_emptied_optional_field_is_null_or_left_out():
    fields = {"a": {"type": ["integer", "null"]}, "b": {"type": "integer"}}
    schema = {"properties": fields, "required": ["a"]}
    assert submit(schema, {"a": 1, "b": 2}, a="", b="") == {"a": None}


LINES = {"lines": [{"sku": "a", "count": 1}, {"sku": "b", "count": 2}]}


def test_a_list_of_objects_has_a_field_for_each_part_and_takes_a_new_item():
    typed = {"lines-1-count": "5", "lines-3-sku": "c", "lines-3-count": "7"}
    assert submit(None, LINES, **typed)["lines"] == [
        {"sku": "a", "count": 1},
        {"sku": "b", "count": 5},
        {"sku": "c", "count": 7},
    ]
    assert "required" in submit(None, LINES, **{"lines-2-sku": "c"})["field-lines-2-count"]


def test_after_a_removal_an_error_still_finds_its_item():
    schema = {"properties": {"lines": {"items": {"properties": {"count": {"maximum": 3}}}}}}
    form = SchemaForm({"remove-0": "on", "field-lines-1-count": "9"}, schema=schema, value=LINES)
    assert form.is_valid()
    assert form.value == {"lines": [{"sku": "b", "count": 9}]}
    with pytest.raises(Invalid) as refused:
        validation.check(form.value, schema, at="args")
    form.show_problems(refused.value)
    assert form.errors == {"field-lines-1-count": ["Must be at most 3."]}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("89", 89), ("89,00", 89), ("1.234,50", 1234.5), ("€ 1,234.50", 1234.5), ("0,1", 0.1)],
)
def test_an_amount_with_no_schema_is_read_as_people_type_it(typed, expected):
    assert submit(None, {"amount": 5.5, "currency": "eur"}, amount=typed)["amount"] == expected


@pytest.mark.parametrize("typed", ["1.234", "1,234", "$5"])
def test_an_unclear_amount_with_no_schema_is_asked_about(typed):
    assert list(submit(None, {"amount": 5.5, "currency": "EUR"}, amount=typed)) == ["field-amount"]


def test_addresses_may_be_pasted_with_commas():
    typed = 'a@x.org, b@x.org;\r\n"Lee, Jo" <c@x.org>'
    assert submit(None, {"to": ["a@x.org"]}, to=typed)["to"] == [
        "a@x.org",
        "b@x.org",
        '"Lee, Jo" <c@x.org>',
    ]


@given(
    st.lists(st.dictionaries(st.text(max_size=3), json_values, min_size=1, max_size=3), max_size=3)
)
def test_an_untouched_list_of_objects_is_kept_exactly(items):
    assert dumps(submit(None, {"items": items})) == dumps({"items": items})


def test_an_item_with_nothing_to_edit_stays():
    schema = {"properties": {"lines": {"items": {"properties": {"id": {"readOnly": True}}}}}}
    args = {"lines": [{"id": 1}, {"id": 2, "n": 3}]}
    assert submit(schema, args) == args
