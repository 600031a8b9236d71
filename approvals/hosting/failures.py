"""Putting errors into words."""

import re
import traceback

from approvals.hosting.cut_offs import CutOffToolCall
from sayso_client.errors import NotDone
from sayso_client.shared.values import Json, jsonable

_LONGEST = 2_000
_BY_STATUS = {
    401: "A service refused the credentials.",
    429: "A service is limiting the rate of requests.",
}


def describe(error: BaseException) -> str:
    """Give an error as a line for people who will never see the traceback."""
    while isinstance(error, BaseExceptionGroup):  # As an MCP session wraps whatever it meets.
        error = error.exceptions[0]
    if isinstance(error, CutOffToolCall | NotDone):
        return str(jsonable(str(error)[:_LONGEST]))
    kind = type(error).__name__
    if "mcp" in kind.lower():
        kind = "The MCP server answered"
    cause = _BY_STATUS.get(getattr(error, "status_code", 0), "")
    if "Timeout" in kind:
        cause = "A service did not answer in time."
    return str(jsonable(f"{cause} {kind}: {error}".strip(": ")[:_LONGEST]))


def traceback_of(error: BaseException) -> str:
    return str(jsonable("".join(traceback.format_exception(error))[-10 * _LONGEST :]))


def describe_step_failure(error: BaseException) -> str:
    notes = "\n".join(getattr(error, "__notes__", ()))
    path = "/".join(reversed(re.findall(r"During task with name '(.*?)'", notes)))
    return f"The step “{path}” failed. {describe(error)}" if path else describe(error)


def unreadable_tool_call(state: Json) -> str:
    """Explain a run that ended only because its model's last tool call could not be parsed."""
    match state:
        case {"messages": [*_, {"invalid_tool_calls": [call, *_], "tool_calls": []}]}:
            return (
                f"The model called {call.get('name')} with arguments that are not valid JSON, "
                "so the call was not run. Start a new run."
            )
    return ""
