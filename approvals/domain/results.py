"""Finding the provider's own reference in what a step gave back."""

import re
from contextlib import suppress

from approvals.domain import values
from approvals.domain.values import Json

_LONGEST = 200
_NAMES = [
    re.compile(r"(.+_)?(reference|ref|confirmation)(_id|_number|_code)?", re.IGNORECASE),
    re.compile("id", re.IGNORECASE),
    re.compile(r".+(_id|Id|ID|_number)"),
]
"""The likeliest first."""


def reference_in(result: Json, args: Json) -> str:
    """A value that only repeats an argument, such as the order's number, is not the provider's."""
    if isinstance(result, str) and result.startswith(("{", "[")):
        with suppress(ValueError):
            result = values.loads(result)
    if isinstance(result, list):
        return next(filter(None, (reference_in(each, args) for each in result[:5])), "")
    if not isinstance(result, dict):
        is_code = type(result) in (str, int) and re.fullmatch(r"\S*\d\S*", str(result)[:_LONGEST])
        return str(result)[:_LONGEST] if is_code else ""
    given = [*map(str, args.values())] if isinstance(args, dict) else []
    own = {n: str(v) for n, v in result.items() if type(v) in (str, int) and str(v) not in given}
    named = (value for pattern in _NAMES for name, value in own.items() if pattern.fullmatch(name))
    nested = (reference_in(each, args) for each in result.values() if isinstance(each, dict))
    return (next(named, "") or next(filter(None, nested), ""))[:_LONGEST]
