"""A rule's `when`: a CEL expression over one call and those before it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

from approvals.domain import requesters
from approvals.domain.evidence.tracing import Evidence, origin_of
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import StepKind
from approvals.policy import cel_functions, normal_form
from approvals.policy.totals import Tally, Totals, Undecidable
from sayso_client.shared import money, numbers, secrets
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, map_leaves

T = TypeVar("T")


@dataclass(frozen=True)
class Subject:
    """A call, as rules see it."""

    agent: str
    kind: StepKind
    name: str
    args: JsonObject
    requester: str
    others: Callable[[timedelta], Iterable[Tally]]
    """Gives this step's other calls within a window, bar refused ones."""
    schema: JsonObject | None = None
    aliases: Callable[[], Sequence[str]] = tuple
    """Gives the user name and the address of the account that the requester names."""
    evidence: Evidence = field(default_factory=dict)
    is_new: Callable[[str], bool | None] = lambda name: True
    server: str = ""
    is_around: bool = False
    """Whether it stands for a step around the one that asks, and so only for rules that name it."""

    def origin(self, name: str) -> str:
        if not self.evidence:
            raise Undecidable(MessageCode.NOT_TRACED)
        return str(_of_a_field(origin_of(self.evidence, name), name))


def _of_a_field(answer: T | None, name: str) -> T:
    if answer is None:
        raise Undecidable(MessageCode.NO_FIELD, repr(name))
    return answer


@lru_cache(maxsize=1024)
def compiled(source: str) -> Any:
    import cel  # It loads its own command line too, which would slow every start.

    try:
        return cel.compile(source)
    except ValueError as error:
        if place := re.search(r"<input>:\d+:(\d+)", str(error)):
            words = _("This condition cannot be read at character {place}.")
            raise ValueError(words.format(place=place[1])) from None
        raise ValueError(_("This condition cannot be read.")) from None


def outcomes(source: str, subject: Subject) -> set[bool]:
    """Judge the condition as it is written and in normal form, which may disagree."""
    totals = Totals(subject.args, subject.schema, lru_cache(subject.others))
    typed = map_leaves(numbers.with_numbers(subject.args, subject.schema), _as_float)
    readings = [typed] if typed == subject.args else [typed, subject.args]
    # A rule may have been written for a decimal as text, as in `args.amount == "120.50"`.
    literals = normal_form.literals(source)
    means_text = any(money.as_decimal(each.text) is not None for each in literals)
    found: set[bool] = set()
    errors = []
    for args in readings:
        try:
            if means_text or not found:
                found |= _in_both_forms(source, subject, args, totals)
        except Undecidable as why:
            errors.append(why)
    if not found:
        raise errors[0]
    return found


def _in_both_forms(source: str, subject: Subject, args: JsonObject, totals: Totals) -> set[bool]:
    names = {"name": subject.name, "agent": subject.agent}
    normal = {
        **{variable: normal_form.of_text(text) for variable, text in names.items()},
        "args": normal_form.of_arguments(args, source),
        "requester": _requester_as_named_in(source, subject),
    }
    return {
        _holds(source, {**names, "args": args, "requester": subject.requester}, totals, subject),
        _holds(normal_form.of_condition(source, args), normal, totals, subject),
    }


def _requester_as_named_in(source: str, subject: Subject) -> str:
    """Of all the ways to write this person, give the one that the condition uses."""
    if "requester" not in source or not (names := requesters.names_in(subject.requester)):
        return ""
    same = {*names, *map(normal_form.of_text, subject.aliases())}
    written = (normal_form.of_text(each.text) for each in normal_form.literals(source))
    return next((text for text in written if same & {*requesters.names_in(text)}), names[0])


def _holds(source: str, variables: JsonObject, totals: Totals, subject: Subject) -> bool:
    uncounted: list[Undecidable] = []

    def noting(function: Callable[..., T]) -> Callable[..., T]:
        def noted(*arguments: str) -> T:
            try:
                return function(*arguments)
            except Undecidable as why:
                uncounted.append(why)  # CEL passes on only the text of an error, and wraps it.
                raise

        return noted

    functions = {
        "recent_count": noting(totals.count),
        "recent_sum": noting(totals.sum),
        "origin": noting(subject.origin),
        "is_new": noting(lambda name: _of_a_field(subject.is_new(name), name)),
        **cel_functions.FUNCTIONS,
    }
    try:
        with written_for(ENGLISH):  # The review keeps any error, for every reader.
            result = compiled(cel_functions.renamed(source)).execute(variables | functions)
    except Exception as error:
        cause = uncounted[0] if uncounted else _explained(error)
        hidden = secrets.found_in(totals.args, totals.schema)
        hidden |= {*map(normal_form.of_text, hidden)}
        why = cause.why
        if not isinstance(why, MessageCode):
            why = secrets.redacted(why, hidden)[:200]
        raise Undecidable(why, secrets.redacted(cause.name, hidden)[:150]) from None
    if not isinstance(result, bool):
        raise Undecidable(MessageCode.NOT_TRUE_OR_FALSE)
    return result


def _explained(error: Exception) -> Undecidable:
    if isinstance(error, KeyError):
        return Undecidable(MessageCode.NO_FIELD, str(error))
    words = str(error).replace(cel_functions.PREFIX, "")
    is_mixed = "No such overload" in words or "'size'" in words
    return Undecidable(MessageCode.MIXED_TYPES if is_mixed else words.split(". ")[0])


def _as_float(value: Json) -> Json:
    """CEL has no decimals. One that a float cannot stand for stays text, and cannot be compared."""
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    return value
