"""Reading a conversation, in LangChain's, OpenAI's or Anthropic's format, into one shape."""

import json
from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

from approvals.domain.evidence.literals import structured
from approvals.domain.files import REFERENCE
from sayso_client.shared.values import Json, JsonObject

Role = Literal["system", "person", "agent", "tool"]

_ROLES: dict[str, Role] = {
    "human": "person",
    "user": "person",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_UNSEEN = ("reasoning", "thinking", "redacted_thinking", "function_call", "tool_call")


class Message(TypedDict):
    role: Role
    text: str
    name: NotRequired[str]
    """A tool's."""
    args: NotRequired[Json]
    """What the tool was called with."""
    failed: NotRequired[bool]
    model: NotRequired[str]
    calls: NotRequired[list[JsonObject]]
    parts: NotRequired[list[Json]]
    """Whatever is not text, such as files."""


def read(messages: Json) -> list[Message]:
    calls: dict[str, JsonObject] = {}
    listed = messages if isinstance(messages, list) else [messages] * isinstance(messages, str)
    return [each for message in listed for each in _read(_as_dict(message), calls)]


def _as_dict(message: Json) -> JsonObject:
    match message:
        case {"type": "function_call", "call_id": call}:  # From OpenAI's Responses API.
            return {"role": "assistant", "tool_calls": [{**message, "id": call}]}
        case {"type": "function_call_output", "call_id": call}:
            return {"role": "tool", "tool_call_id": call, "content": message.get("output")}
        case dict():
            return message
        case [str(role), content]:
            return {"role": role, "content": content}
    return {"role": "user", "content": message}


def _read(message: JsonObject, calls: dict[str, JsonObject]) -> Iterator[Message]:
    role = _ROLES.get(str(message.get("role") or message.get("type")), "agent")
    if _part(message, "additional_kwargs").get("lc_source") == "summarization":
        role = "agent"  # A model wrote it, in the person's place.
    content, given = message.get("content"), message.get("tool_calls")
    made = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
    texts, parts, has_own_calls = [], [], bool(made)
    blocks: list[Json] = content if isinstance(content, list) else [content] * (content is not None)
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        if isinstance(block, str) or kind in ("text", "input_text", "output_text"):
            texts.append(block if isinstance(block, str) else str(block.get("text", "")))
        elif kind == "tool_result":
            result = {"tool_call_id": block.get("tool_use_id"), "content": block.get("content")}
            status = "error" if block.get("is_error") else ""
            yield from _read({"role": "tool", "status": status, **result}, calls)
        elif kind == "tool_use":
            made += [block] * (not has_own_calls)
        elif kind is None and not (isinstance(block, dict) and REFERENCE in block):
            texts.append(json.dumps(block, ensure_ascii=False))
        elif kind not in _UNSEEN:
            parts.append(block)
    found: Message = {"role": role, "text": "\n".join(texts)}
    if role == "tool":
        call = calls.get(str(message.get("tool_call_id")), {})
        found["name"] = str(message.get("name") or call.get("name") or "tool")
        found["args"], found["failed"] = call.get("args"), message.get("status") == "error"
    if made:
        found["calls"] = [*map(_call, made)]
        calls.update(zip((str(each.get("id")) for each in made), found["calls"], strict=True))
    about = _part(message, "response_metadata")
    if model := about.get("model_name") or about.get("model") or message.get("model"):
        found["model"] = str(model)
    if parts:
        found["parts"] = parts
    if found["text"] or parts or made or role == "tool":
        yield found


def _call(given: JsonObject) -> JsonObject:
    function = _part(given, "function") or given
    args = function.get("args", function.get("arguments", function.get("input")))
    return {
        "name": str(function.get("name")),
        "args": structured(args) if isinstance(args, str) else args,
    }


def _part(holder: JsonObject, name: str) -> JsonObject:
    return part if isinstance(part := holder.get(name), dict) else {}
