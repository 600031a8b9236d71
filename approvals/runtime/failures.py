"""Putting errors into words, and catching model replies that must not be acted on."""

import json
import re
import traceback
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from approvals.domain.values import Json, jsonable

_LONGEST = 2_000
_BY_STATUS = {
    401: "A service refused the credentials.",
    429: "A service is limiting the rate of requests.",
}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "content_filter", "incomplete"}


class CutOffToolCall(ValueError):
    def __str__(self) -> str:
        return "The model's reply was cut off inside a tool call, so the call was not run."


def describe(error: BaseException) -> str:
    """Give an error as a line for people who will never see the traceback."""
    if isinstance(error, CutOffToolCall):
        return str(error)
    kind = type(error).__name__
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


class CutOffGuard(BaseCallbackHandler):
    """LangChain repairs cut-off JSON, which would run `{"amount": 5` as a payment of 5."""

    raise_error = True
    run_inline = True
    ignore_chain = True

    def __init__(self) -> None:
        self._streamed: defaultdict[UUID, dict[Any, str]] = defaultdict(dict)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **kwargs: Any) -> None:
        message = getattr(kwargs.get("chunk"), "message", None)
        for part in getattr(message, "tool_call_chunks", ()):
            texts = self._streamed[run_id]
            call = len(texts) if part["index"] is None else part["index"]
            texts[call] = texts.get(call, "") + (part["args"] or "")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        streamed = self._streamed.pop(run_id, {}).values()
        for generation in (each for batch in response.generations for each in batch):
            message = getattr(generation, "message", None)
            info = {
                **(generation.generation_info or {}),
                **getattr(message, "response_metadata", {}),
            }
            reasons = {str(info.get(k)).lower() for k in ("finish_reason", "stop_reason", "status")}
            cut_off = bool(reasons & _CUT_OFF)
            if getattr(message, "tool_calls", ()) and (
                cut_off or not all(map(_is_whole, streamed))
            ):
                raise CutOffToolCall
            if getattr(message, "invalid_tool_calls", ()) and cut_off:
                raise CutOffToolCall


def _is_whole(arguments: str) -> bool:
    try:
        json.loads(arguments or "{}", strict=False)
    except ValueError:
        return False
    return True
