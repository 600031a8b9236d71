"""What tools and nodes have in common as steps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from approvals.domain.summaries import PLACEHOLDER

_MARK = "__sayso_irreversible__"


@dataclass(frozen=True)
class Options:
    summary: str = ""
    button: str = ""
    preview: dict[str, str] = field(default_factory=dict)
    repeatable: bool = False
    varies: tuple[str, ...] = ()
    declared: bool = True

    def check_fields(self, step: str, fields: Iterable[str]) -> None:
        """Catch a misspelt `{field}` on import, and not in front of a reviewer."""
        known = list(fields)
        previewed = [name for part, name in self.preview.items() if part != "kind"]
        for name in [*PLACEHOLDER.findall(self.summary + self.button), *previewed, *self.varies]:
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
