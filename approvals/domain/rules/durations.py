"""Lengths of time, as people write them: `30m`, `4h`, `1 day`, `1h 30m`."""

import re
from datetime import timedelta

_UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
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
        raise ValueError(f"{text!r} is not a length of time. Write it like 30m, 4h or 2d.")
    seconds = 0.0
    for number, unit in re.findall(_PART, text):
        if unit == "M":
            raise ValueError(
                f"{text!r} could mean minutes or months. Write m, or a number of days."
            )
        name = unit.lower() if len(unit) < 3 else unit.lower().removesuffix("s")
        if name not in _SPELLINGS:
            raise ValueError(f"{unit!r} is not a unit of time. Use s, m, h, d or w.")
        seconds += float(number.replace(",", ".")) * _SPELLINGS[name]
    if not 1 <= seconds <= _LONGEST:
        raise ValueError("A length of time must be between a second and a year.")
    return timedelta(seconds=round(seconds))


def show(text: str) -> str:
    """`90m` gives "1 hour 30 minutes"."""
    left, parts = int(parse(text).total_seconds()), []
    for name, size in _UNITS.items():
        count, left = divmod(left, size)
        parts += [f"{count} {name}{'s' * (count > 1)}"] * (count > 0)
    return " ".join(parts)
