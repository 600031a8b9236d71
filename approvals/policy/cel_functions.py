"""The standard functions in which the CEL library departs from CEL's specification.

The library's own cannot be replaced, so a condition's calls are renamed to these.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from approvals.policy import normal_form

PREFIX = "standard_"

_OF_A_TIME: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda at: at.year,
    "getMonth": lambda at: at.month - 1,
    "getDate": lambda at: at.day,
    "getDayOfMonth": lambda at: at.day - 1,
    "getDayOfYear": lambda at: at.timetuple().tm_yday - 1,
    "getDayOfWeek": lambda at: at.isoweekday() % 7,
    "getHours": lambda at: at.hour,
    "getMinutes": lambda at: at.minute,
    "getSeconds": lambda at: at.second,
    "getMilliseconds": lambda at: at.microsecond // 1000,
}
_OF_A_DURATION: dict[str, Callable[[timedelta], int]] = {
    "getHours": lambda length: length // timedelta(hours=1),
    "getMinutes": lambda length: length // timedelta(minutes=1),
    "getSeconds": lambda length: length // timedelta(seconds=1),
    "getMilliseconds": lambda length: length.microseconds // 1000,
}
# As in RE2. Otherwise `^\d+$` would allow an account number in another script's digits.
_ASCII_CLASSES = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\s": r"[\t\n\f\r\x20]",
    r"\S": r"[^\t\n\f\r\x20]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
}


def _part(name: str, value: object, zone: str | None = None) -> int:
    """The library reads a time in the offset that it was written with, which the agent chooses."""
    if isinstance(value, datetime):
        return _OF_A_TIME[name](value.astimezone(UTC if zone is None else _zone(zone)))
    if isinstance(value, timedelta) and name in _OF_A_DURATION and zone is None:
        return _OF_A_DURATION[name](abs(value)) * (-1 if value < timedelta() else 1)
    raise TypeError(f"{name} needs a timestamp")


def _zone(name: str) -> tzinfo | None:
    if offset := re.fullmatch(r"([+-]?)(\d\d:\d\d)", name, re.ASCII):
        return datetime.strptime(f"{offset[1] or '+'}{offset[2]}", "%z").tzinfo
    return ZoneInfo(_zone_names().get(name.lower(), name))


@cache
def _zone_names() -> dict[str, str]:
    """A condition is also judged in lower case."""
    return {name.lower(): name for name in available_timezones()}


def _matches(text: str, pattern: str) -> bool:
    in_ascii = re.sub(r"\\.", lambda escape: _ASCII_CLASSES.get(escape[0], escape[0]), pattern)
    return bool(_matching().execute({"text": text, "pattern": in_ascii}))


@cache
def _matching() -> Any:
    import cel  # It loads its own command line too, which would slow every start.

    return cel.compile("text.matches(pattern)")


# The library's `size` counts bytes, and not characters.
_STANDARD = {"size": len, "matches": _matches} | {name: partial(_part, name) for name in _OF_A_TIME}
_CALL = re.compile(rf"\b(?:{'|'.join(_STANDARD)})(?=\s*\()")
FUNCTIONS = {PREFIX + name: function for name, function in _STANDARD.items()}


@lru_cache(maxsize=1024)
def renamed(source: str) -> str:
    quoted = normal_form.literals(source)

    def rename(call: re.Match[str]) -> str:
        is_quoted = any(each.start <= call.start() < each.end for each in quoted)
        return call[0] if is_quoted else PREFIX + call[0]

    return _CALL.sub(rename, source)
