"""What a schema can ask of text: a `pattern` or a `format`."""

import re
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

FORMATS = FormatChecker(())
FORMATS.checkers = dict(Draft202012Validator.FORMAT_CHECKER.checkers)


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


@FORMATS.checks("regex", raises=(regex.error, ValueError, RecursionError))
def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or bool(compiled(value))


@FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    if not isinstance(value, str):
        return True
    if not _DATE_TIME.fullmatch(value.upper()):
        return False
    # Python 3.10 reads no Z and few fractions, and neither can be out of range.
    return bool(datetime.fromisoformat(re.sub(r"Z|\.[0-9]+", "", value.upper())))


@FORMATS.checks("time", raises=ValueError)
def _is_time(value: object) -> bool:
    return not isinstance(value, str) or _is_date_time(f"2000-01-01T{value}")


@FORMATS.checks("duration", raises=ValueError)
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or _DURATION.validate_python(value) is not None


@FORMATS.checks("uri")
def _is_uri(value: object) -> bool:
    return not isinstance(value, str) or bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*:\S*", value))
