import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_client.shared import money


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("89", "EUR", 8900),
        (" 89,00 ", "EUR", 8900),
        ("89.5", "EUR", 8950),
        (",5", "EUR", 50),
        ("1.234,50", "EUR", 123450),
        ("€ 1,234.50", "EUR", 123450),
        ("1\u202f234,50\u00a0€", "EUR", 123450),
        ("1'234.50 chf", "CHF", 123450),
        ("1,234,567", "USD", 123456700),
        ("12,34,567.00", "INR", 123456700),
        ("$5", "CAD", 500),
        ("8,800", "JPY", 8800),
        ("8800.00", "JPY", 8800),
        ("0.125", "KWD", 125),
        ("1.2340", "KWD", 1234),
        ("-5", "EUR", -500),
    ],
)
def test_amounts_are_read_as_people_type_them(text, currency, minor):
    assert money.parse(text, currency) == minor


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234", "thousands mark or a decimal mark"),
        ("1.234", "thousands mark or a decimal mark"),
        ("89.0051", "2 decimal places"),
        ("$89", "in EUR"),
        ("5k", "in EUR"),
        ("5-", "in EUR"),
        ("1,2,3", "Enter an amount"),
        ("12 34", "Enter an amount"),
        ("1e3", "Enter an amount"),
        ("5²", "Enter"),
        ("5½", "Enter"),
        ("", "Enter an amount"),
        ("9" * 5000, "Enter an amount"),
    ],
)
def test_an_unclear_amount_is_asked_about(text, message):
    with pytest.raises(ValueError, match=message):
        money.parse(text, "EUR")


@given(st.integers(-(10**40), 10**40), st.sampled_from(["EUR", "JPY", "USD", "CHF"]))
def test_what_is_shown_reads_back_the_same(minor, currency):
    assert money.parse(money.show(minor, currency), currency) == minor
    assert money.parse(money.plain(minor, currency), currency) == minor


@pytest.mark.parametrize(
    ("text", "currency", "advice"),
    [
        ("12.600", "EUR", "Write 12600, or 12.60."),
        ("1.234", "EUR", "Write 1234, or give at most 2 decimal places."),
        ("1,234", "KWD", "Write 1234, or 1.234."),
    ],
)
def test_the_hint_gives_each_reading_as_a_person_would_write_it(text, currency, advice):
    with pytest.raises(ValueError, match=f"{advice}$"):
        money.parse(text, currency)
