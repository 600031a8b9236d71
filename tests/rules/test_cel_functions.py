"""Where CEL's library departs from its specification, conditions follow the specification."""

import pytest

from approvals.domain.states import StepKind
from approvals.policy.conditions import Subject, outcomes
from approvals.policy.totals import Undecidable

LATE = "2025-12-31T23:30:15.250-05:00"
"""A Wednesday in New York, and 04:30 on Thursday, 1 January in UTC."""


def judged(when, **args):
    return outcomes(when, Subject("bot", StepKind.ACTION, "pay", args, "", lambda window: ()))


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("getFullYear()", 2026),
        ("getMonth()", 0),
        ("getDate()", 1),
        ("getDayOfMonth()", 0),
        ("getDayOfYear()", 0),
        ("getDayOfWeek()", 4),
        ("getHours()", 4),
        ("getMinutes()", 30),
        ("getSeconds()", 15),
        ("getMilliseconds()", 250),
        ("getHours('UTC')", 4),
        ("getHours('Europe/Madrid')", 5),
        ("getDayOfWeek('America/Los_Angeles')", 3),
        ("getMinutes('Asia/Kathmandu')", 15),
        ("getHours('-09:30')", 19),
        ("getHours('02:00')", 6),
        ("getHours(args.zone)", 13),
    ],
)
def test_a_time_is_read_in_utc_or_in_the_zone_that_is_named(call, value):
    assert judged(f"timestamp(args.at).{call} == {value}", at=LATE, zone="Asia/Tokyo") == {True}


@pytest.mark.parametrize(
    "when",
    [
        "duration('90m').getHours() == 1",
        "duration('-90m').getHours() == -1",
        "duration('90m').getMinutes() == 90",
        "duration('1.234s').getMilliseconds() == 234",
        "args.text == 'a.getHours() and b.matches(c)' && size(args.text) == 29",
    ],
)
def test_durations_and_quoted_calls_are_read_as_they_should_be(when):
    assert judged(when, text="a.getHours() and b.matches(c)") == {True}


@pytest.mark.parametrize(
    ("pattern", "text", "holds"),
    [
        (r"^\d+$", "١٢٣", False),
        (r"^\d+$", "123", True),
        (r"^[\d-]+$", "1-٢", False),
        (r"^[^\d]$", "٢", True),
        (r"^\D$", "٢", True),
        (r"^\w+$", "pаy", False),  # noqa: RUF001
        (r"^\W$", "é", True),
        (r"a\sb", "a\u2028b", False),
        (r"a\Sb", "a\u2028b", True),
        (r"\bay", "жay", True),
        (r"^\\d$", "\\d", True),
        (r"^\p{Nd}$", "٢", True),
    ],
)
def test_a_patterns_classes_are_ascii(pattern, text, holds):
    assert judged(f"args.text.matches(r'{pattern}')", text=text) == {holds}
    assert judged(f"matches(args.text, r'{pattern}')", text=text) == {holds}


@pytest.mark.parametrize(
    "when",
    [
        "timestamp(args.at).getHours('Mars/Olympus') > 0",
        "timestamp(args.at).getHours('+25:00') > 0",
        "args.at.getHours() > 0",
        "args.at.matches('(')",
        "args.n.matches('1')",
    ],
)
def test_a_mistake_is_left_to_a_person(when):
    with pytest.raises(Undecidable):
        judged(when, at=LATE, n=1)
