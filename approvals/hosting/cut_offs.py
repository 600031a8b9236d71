"""Catching model replies that must not be acted on."""

import json
import re
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import Generation, LLMResult

_KEYS = {"finishreason", "normalizedfinishreason", "nativefinishreason", "stopreason", "donereason"}
_KEYS |= {"status", "finishstate"}
"""Where providers, and LangChain for them, say why a reply ended. Bedrock writes `stopReason`."""
_REFUSED = re.compile(
    "refus|filter|safety|blocklist|blocked|prohibited|recitation|spii|guardrail|sensitive|toxic"
)
_CUT_OFF = re.compile(
    "length|maxtoken|maxoutputtoken|tokenlimit|contextwindow|incomplete|truncat|malformed"
    "|error|fail|cancel|abort|timeout|insufficient"
)


class CutOffToolCall(ValueError):
    def __str__(self) -> str:
        return "The model's reply was cut off inside a tool call, so the call was not run."


class RefusedToolCall(CutOffToolCall):
    def __str__(self) -> str:
        return "The model's reply was cut off by a refusal or a filter, so its call was not run."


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
            has_calls = getattr(message, "tool_calls", ())
            if not (has_calls or getattr(message, "invalid_tool_calls", ())):
                continue
            reasons = _reasons(generation)
            if _REFUSED.search(reasons) or _holds_a_refusal(message):
                raise RefusedToolCall
            if _CUT_OFF.search(reasons) or (has_calls and not all(map(_is_whole, streamed))):
                raise CutOffToolCall


def _reasons(generation: Generation) -> str:
    message = getattr(generation, "message", None)
    sources = [generation.generation_info or {}, getattr(message, "response_metadata", {})]
    given = (value for each in sources for key, value in each.items() if _bare(key) in _KEYS)
    return " ".join(_bare(getattr(value, "name", value)) for value in given)


def _bare(word: object) -> str:
    return re.sub("[^a-z]", "", str(word).lower())


def _holds_a_refusal(message: Any) -> bool:
    blocks = (block.get("value", block) for block in message.content_blocks)
    is_in_content = any(isinstance(b, dict) and b.get("type") == "refusal" for b in blocks)
    return is_in_content or bool(message.additional_kwargs.get("refusal"))


def _is_whole(arguments: str) -> bool:
    try:
        json.loads(arguments or "{}", strict=False)
    except ValueError:
        return False
    return True
