"""What a schema can ask of text: a `pattern` or a `format`."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache

import regex
from jsonschema import Draft202012Validator, FormatChecker
from pydantic import TypeAdapter

_TOKEN = regex.compile(  # In Python 3.10, `re` has no `*+`.
    r"\\[ux]\{(?P<code>[0-9A-Fa-f]{1,6})\}|\\.|\[\^?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|\$", re.DOTALL
)
_MULTILINE = re.compile(r"\(\?[a-z]*m[a-z]*[:)]")
# The offset may be left out, because pydantic gives a naive `datetime` this format too.
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?")
_DURATION = TypeAdapter(timedelta)


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Read a pattern as JSON Schema and pydantic do, where `$` takes no line break before it."""
    end = "$" if _MULTILINE.search(pattern) else r"\Z"

    def translated(token: regex.Match[str]) -> str:
        if token["code"]:
            return rf"\U{token['code']:0>8}"
        if token[0].startswith("["):
            return "[" + _TOKEN.sub(lambda t: translated(t) if t["code"] else t[0], token[0][1:])
        return end if token[0] == "$" else token[0]

    return regex.compile(_TOKEN.sub(translated, pattern))


def _is_date_time(text: str) -> bool:
    if not _DATE_TIME.fullmatch(text.upper()):
        return False
    # Python 3.10 reads no Z and few fractions, and neither can be out of range.
    return bool(datetime.fromisoformat(re.sub(r"Z|\.[0-9]+", "", text.upper())))


def _add_format(name: str, fits: Callable[[str], object]) -> None:
    register = FORMATS.checks(name, raises=(ValueError, regex.error, RecursionError))
    register(lambda value: not isinstance(value, str) or bool(fits(value)))


FORMATS = FormatChecker(())
FORMATS.checkers = dict(Draft202012Validator.FORMAT_CHECKER.checkers)
_add_format("regex", compiled)
_add_format("date-time", _is_date_time)
_add_format("time", lambda text: _is_date_time(f"2000-01-01T{text}"))
_add_format("duration", lambda text: _DURATION.validate_python(text) is not None)
_add_format("uri", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S*").fullmatch)
