"""What tools and nodes have in common as steps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from pydantic import ValidationError

from approvals.domain.annotations import Hints, restore
from approvals.domain.summaries import PLACEHOLDER
from approvals.domain.values import Json, fields_of
from approvals.sdk.host import NotDone, Turn

_MARK = "__sayso_irreversible__"


@dataclass(frozen=True)
class Options:
    summary: str = ""
    button: str = ""
    preview: dict[str, str] = field(default_factory=dict)
    repeatable: bool = False
    declared: bool = True

    def check_fields(self, step: str, fields: Iterable[str]) -> None:
        """Catch a misspelt `{field}` on import, and not in front of a reviewer."""
        known = list(fields)
        previewed = [name for part, name in self.preview.items() if part != "kind"]
        for name in [*PLACEHOLDER.findall(self.summary + self.button), *previewed]:
            if known and name not in known:
                raise TypeError(f"{step} has no argument {name!r}. It has: {', '.join(known)}.")


def marked(func: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Mark a function as asking by itself, so that the gate does not ask as well."""
    setattr(func, _MARK, name)
    return func


def guarded_as(func: object) -> str | None:
    """Give the name under which a function asks, if it does."""
    return getattr(func, _MARK, None)


def is_guarded(func: object) -> bool:
    return guarded_as(func) is not None


def typed_edits(turn: Turn, hints: Hints) -> dict[str, Any]:
    """Give the fields that the reviewer changed, as the types that the step declares."""
    edits = {}
    for name in turn.edited:
        try:
            if name in turn.args:
                edits[name] = restore(turn.args[name], hints.get(name, Any))
        except ValidationError as error:
            raise NotDone(f"The edited {name} is not valid: {error.errors()[0]['msg']}") from error
    return as_approved(turn, edits)


def as_approved(turn: Turn, edits: dict[str, Any]) -> dict[str, Any]:
    """Refuse edits that the step's own validators altered, as by rounding an amount."""
    for name, value in edits.items():
        if name in turn.args and not _means_the_same(turn.args[name], value):
            raise NotDone(f"It would use {name}={value!r}, which is not what was approved.")
    return edits


def _means_the_same(approved: Json, typed: Any) -> bool:
    if isinstance(approved, dict) and (fields := fields_of(typed)) is not None:
        return all(_means_the_same(approved[n], fields[n]) for n in approved if n in fields)
    if isinstance(approved, list) and isinstance(typed, list | tuple):
        return len(approved) == len(typed) and all(map(_means_the_same, approved, typed))
    if isinstance(approved, str) and isinstance(typed, str):
        return approved.strip().casefold() == typed.strip().casefold()
    if isinstance(typed, Decimal):
        return Decimal(str(approved)) == typed
    return approved == typed if isinstance(typed, int | float) else True
