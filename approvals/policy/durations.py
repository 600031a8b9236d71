"""Lengths of time, as people write them: `30m`, `4h`, `1 day`, `1h 30m`."""

import re
from collections.abc import Iterable
from datetime import timedelta

from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import gettext_noop

_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_ONE_AND_MANY = {
    "day": (gettext_noop("1 day"), gettext_noop("{count} days")),
    "hour": (gettext_noop("1 hour"), gettext_noop("{count} hours")),
    "minute": (gettext_noop("1 minute"), gettext_noop("{count} minutes")),
    "second": (gettext_noop("1 second"), gettext_noop("{count} seconds")),
}
_SPELLINGS = {
    **{name[:length]: size for name, size in _UNITS.items() for length in (1, 3, None)},
    "hr": 3_600,
    "w": 604_800,
    "week": 604_800,
}
_PART = r"(\d{1,9}(?:[.,]\d{1,2})?)\s*([a-zA-Z]+)\s*"
_LONGEST = 366 * 86_400


def parse(text: str) -> timedelta:
    if not re.fullmatch(f"(?:{_PART})+", text):
        words = _("{text} is not a length of time. Write it like 30m, 4h or 2d.")
        raise ValueError(words.format(text=repr(text)))
    seconds = 0.0
    for number, unit in re.findall(_PART, text):
        if unit == "M":
            words = _("{text} could mean minutes or months. Write m, or a number of days.")
            raise ValueError(words.format(text=repr(text)))
        name = unit.lower() if len(unit) < 3 else unit.lower().removesuffix("s")
        if name not in _SPELLINGS:
            words = _("{unit} is not a unit of time. Use s, m, h, d or w.")
            raise ValueError(words.format(unit=repr(unit)))
        seconds += float(number.replace(",", ".")) * _SPELLINGS[name]
    if not 1 <= seconds <= _LONGEST:
        raise ValueError(_("A length of time must be between a second and a year."))
    return timedelta(seconds=round(seconds))


def shortest(texts: Iterable[str | None]) -> str | None:
    return min(filter(None, texts), key=parse, default=None)


def show(text: str) -> str:
    """`90m` gives "1 hour 30 minutes"."""
    left, parts = int(parse(text).total_seconds()), []
    for name, size in _UNITS.items():
        count, left = divmod(left, size)
        parts += [_(_ONE_AND_MANY[name][count > 1]).format(count=count)] * (count > 0)
    return " ".join(parts)
