"""Cursor paging, which neither skips nor repeats a row when the list changes between pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from approvals.domain.errors import Invalid

Row = TypeVar("Row", bound=Model)

_READERS: dict[str, Any] = {"pk": UUID, "amount": float}
"""How each field is read back from a cursor. Any other is a time."""


@dataclass(frozen=True)
class Page(Generic[Row]):
    items: list[Row]
    next: str | None


def paginate(rows: QuerySet[Row], *order: str, cursor: str | None, limit: int = 50) -> Page[Row]:
    """Give one page, by default oldest first. A leading `-` reverses a field."""
    order = _total(order)
    if cursor:
        rows = rows.filter(_beyond(order, _decode(order, cursor)))
    items = list(rows.order_by(*order)[: limit + 1])
    if len(items) <= limit:
        return Page(items, None)
    return Page(items[:limit], cursor_at(items[limit - 1], *order[:-1]))


def cursor_at(row: Model, *order: str) -> str:
    values = (getattr(row, field.lstrip("-")) for field in _total(order))
    text = " ".join(v.isoformat() if isinstance(v, datetime) else str(v) for v in values)
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def _total(order: Sequence[str]) -> tuple[str, ...]:
    order = order or ["created_at"]
    return (*order, "-pk" if order[-1].startswith("-") else "pk")


def _beyond(order: Sequence[str], values: Sequence[Any]) -> Q:
    field, past = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    later = Q(**{f"{field}__{past}": values[0]})
    if len(order) == 1:
        return later
    # The first part says nothing new, but lets the database use an index.
    return Q(**{f"{field}__{past}e": values[0]}) & (later | _beyond(order[1:], values[1:]))


def _decode(order: Sequence[str], cursor: str) -> list[Any]:
    try:
        parts = urlsafe_b64decode(cursor + "==").decode().split()
        return [_READERS.get(f.lstrip("-"), _time)(p) for f, p in zip(order, parts, strict=True)]
    except (ValueError, OverflowError):
        raise Invalid.field("cursor", "This is not a cursor that Sayso gave out.") from None


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
