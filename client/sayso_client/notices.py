"""What a model is told in the place of a tool's result, or beside it."""

from sayso_client.shared.values import JsonObject, dumps, jsonable


def rejection_notice(name: str, reason: str) -> str:
    because = f" Reason: {reason}" if reason else ""
    return f"This call to {name} was rejected. Do not propose it again.{because}"


def request_notice(name: str, message: str) -> str:
    return (
        f"This call to {name} has not run. A reviewer has a request first: {message}\n"
        "Answer them. If the action is still right, or once you have changed it, propose it again."
    )


def not_done_notice(name: str, error: object) -> str:
    return f"{name} did nothing. {error}"


def edit_notice(title: str, shown: JsonObject, result: object) -> str:
    """`shown` are the arguments that ran, with their secrets masked."""
    return (
        "A reviewer changed this call before it ran. "
        f"What ran: {title}\n"
        f"Arguments: {dumps(shown)}\n"
        f"Result: {result if isinstance(result, str) else dumps(jsonable(result))}"
    )
