"""Cursor paging, which neither skips nor repeats a row when the list changes between pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from approvals.domain.errors import Invalid

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Page(Generic[Row]):
    items: list[Row]
    next: str | None


def paginate(
    rows: QuerySet[Row], *, order: str = "created_at", cursor: str | None, limit: int = 50
) -> Page[Row]:
    """Give one page, ordered by a time field. A leading `-` puts the newest first."""
    field, beyond, tie = (order[1:], "lt", "-pk") if order[0] == "-" else (order, "gt", "pk")
    if cursor:
        time, pk = _decode(cursor)
        rows = rows.filter(
            Q(**{f"{field}__{beyond}": time}) | Q(**{field: time, f"pk__{beyond}": pk})
        )
    items = list(rows.order_by(order, tie)[: limit + 1])
    if len(items) <= limit:
        return Page(items, None)
    last = items[limit - 1]
    return Page(items[:limit], _encode(getattr(last, field), last.pk))


def _encode(time: datetime, pk: UUID) -> str:
    return urlsafe_b64encode(f"{time.isoformat()} {pk}".encode()).decode().rstrip("=")


def _decode(cursor: str) -> tuple[datetime, UUID]:
    try:
        time, pk = urlsafe_b64decode(cursor + "==").decode().split()
        return datetime.fromisoformat(time).astimezone(UTC), UUID(pk)
    except (ValueError, OverflowError):
        raise Invalid.field("cursor", "This is not a cursor that Sayso gave out.") from None
