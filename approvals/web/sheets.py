"""An action's arguments, laid out as the email or the payment that they are, with all the rest."""

from dataclasses import dataclass, field, replace

from approvals.domain import code, previews
from approvals.domain.evidence.leaves import pointer
from approvals.models import Review
from approvals.web.evidence import Tracing
from approvals.web.facts import Fact, facts
from sayso_client.dialects import elicitations


@dataclass(frozen=True)
class Sheet:
    rows: list[Fact]
    """Every field that the preview does not show."""
    parts: dict[str, Fact] = field(default_factory=dict)
    payment: previews.Payment | None = None
    tracing: Tracing | None = None


def sheet_of(review: Review) -> Sheet:
    content = review.current.content
    if review.is_question:
        if requests := elicitations.requests_in(content):  # The form shows its schemas.
            asked = [{k: each[k] for k in ("message", "url") if k in each} for each in requests]
            own = asked[0] if len(asked) == 1 else {"requests": asked}
            content = {"tool": content.get("tool_name"), **own}
        return Sheet(_runnable_first(facts(content)))
    tracing = Tracing(review)
    rows = [
        tracing.annotated(row, pointer(row.name))
        for row in facts(content, review.schema, review.proposed)
    ]
    email = previews.email_in(content, review.schema)
    payment = None if email else previews.payment_in(content, review.schema)
    shown = email or (payment.fields if payment else {})
    # An HTML body stays in the list as well, because what it draws need not be all that it holds.
    taken = {name for part, name in shown.items() if part != "html"}
    by_name = {row.name: row for row in rows}
    parts = {part: by_name[name] for part, name in shown.items() if name in by_name}
    rest = _runnable_first([row for row in rows if row.name not in taken])
    return Sheet(rest, parts, payment, tracing)


def _runnable_first(rows: list[Fact]) -> list[Fact]:
    """Or a command could stand under so many other values that nobody scrolls to it."""
    inner = [
        replace(row, parts=_runnable_first(row.parts)) if row.style == "object" else row
        for row in rows
    ]
    return sorted(inner, key=lambda row: (not _holds_code_to_run(row), row.style == "chat"))


def _holds_code_to_run(row: Fact) -> bool:
    return code.is_run(row.name, row.language) or any(map(_holds_code_to_run, row.parts))
