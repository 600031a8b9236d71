"""A rule's `when`: a CEL expression over one call and those before it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from approvals.domain.language import ENGLISH, written_for
from approvals.domain.language import gettext as _
from approvals.domain.remarks import Remark
from approvals.domain.rules import durations
from approvals.domain.states import StepKind
from approvals.domain.values import Json, JsonObject, dumps


class Undecidable(Exception):
    """The condition gave no true or false, so a person must look."""


@dataclass(frozen=True)
class Subject:
    """A call, as rules see it."""

    agent: str
    kind: StepKind
    name: str
    args: JsonObject
    requester: str
    others: Callable[[timedelta], Iterable[JsonObject]]
    """Gives the arguments of this step's other calls within a window, bar refused ones."""


@lru_cache(maxsize=1024)
def compiled(source: str) -> Any:
    import cel  # It loads its own command line too, which would slow every start.

    try:
        return cel.compile(source)
    except ValueError as error:
        message = _("This condition cannot be read.")
        if place := re.search(r"<input>:\d+:(\d+)", str(error)):
            message = _("This condition cannot be read at character {place}.").format(
                place=place[1]
            )
        raise ValueError(message) from None


def holds(source: str, subject: Subject) -> bool:
    def alike(same: str, window: str) -> list[JsonObject]:
        wanted = _loosely(subject.args[same])
        others = subject.others(durations.parse(window))
        return [subject.args, *(args for args in others if _loosely(args.get(same)) == wanted)]

    def recent_sum(field: str, same: str, window: str) -> float:
        if type(subject.args[field]) not in (int, float):
            raise TypeError(f"{field} is not a number")
        amounts = [args.get(field) for args in alike(same, window)]
        # A negative amount must not make room for more.
        return sum(max(each, 0) for each in amounts if isinstance(each, int | float))

    context = {
        "args": subject.args,
        "name": subject.name,
        "agent": subject.agent,
        "requester": subject.requester,
        "recent_count": lambda same, window: len(alike(same, window)),
        "recent_sum": recent_sum,
    }
    try:
        with written_for(ENGLISH):  # The review keeps any error, for every reader.
            result = compiled(source).execute(context)
    except KeyError as error:
        raise Undecidable(Remark.NO_FIELD.format(name=error)) from None
    except Exception as error:
        if "No such overload" in str(error):
            raise Undecidable(Remark.MIXED_TYPES) from None
        raise Undecidable(str(error).split(". ")[0][:200]) from None
    if not isinstance(result, bool):
        raise Undecidable(Remark.NOT_TRUE_OR_FALSE)
    return result


def _loosely(value: Json) -> str:
    """Order 1042, "1042" and " 1042" are one order."""
    return value.strip().casefold() if isinstance(value, str) else dumps(value)
