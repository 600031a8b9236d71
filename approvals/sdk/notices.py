"""What a model is told in the place of a tool's result, or beside it."""

from approvals.domain import secrets, summaries
from approvals.domain.values import JsonObject, dumps, jsonable


def rejection_notice(name: str, reason: str) -> str:
    because = f" Reason: {reason}" if reason else ""
    return f"This call to {name} was rejected. Do not propose it again.{because}"


def not_done_notice(name: str, error: object) -> str:
    return f"{name} did nothing. {error}"


def edit_notice(
    name: str, summary: str, args: JsonObject, schema: JsonObject, result: object
) -> str:
    shown = secrets.masked(args, schema)
    return (
        "A reviewer changed this call before it ran. "
        f"What ran: {summaries.summarize(name, summary, shown, schema)}\n"
        f"Arguments: {dumps(shown)}\n"
        f"Result: {result if isinstance(result, str) else dumps(jsonable(result))}"
    )
