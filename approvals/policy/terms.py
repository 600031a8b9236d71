"""What a rule's key says of itself: which of two values is the stricter.

A waiting review keeps the stricter when its rule changes, and the audit trail says when a change
took the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True)
class Term:
    """Put it in the field's `Annotated`."""

    stricter: Callable[[Any, Any], Any]
    """Takes the new value and the old. Of equals, it gives the new."""
    eased: str
    """What people are told when the new value is not that."""


def terms_of(rule: BaseModel) -> Iterator[tuple[str, Term]]:
    for name, field in type(rule).model_fields.items():
        yield from ((name, each) for each in field.metadata if isinstance(each, Term))
