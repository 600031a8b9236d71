"""Agent Inbox: one request or a list of them, always answered with a list."""

from sayso_client.dialects.base import Dialect, Outcome, Request, Said, description_of, is_call
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject

_FLAGS = {
    DecisionType.APPROVE: "allow_accept",
    DecisionType.EDIT: "allow_edit",
    DecisionType.REJECT: "allow_ignore",
    DecisionType.RESPOND: "allow_respond",
}


def _read(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    items = payload if isinstance(payload, list) else [payload]
    return [_request(item) for item in items] if all(map(_is_request, items)) else []


def _is_request(item: Json) -> bool:
    return (
        isinstance(item, dict)
        and is_call(item.get("action_request"), "action")
        and isinstance(item.get("config"), dict)
        and any(item["config"].get(flag) for flag in _FLAGS.values())
    )


def _request(item: JsonObject) -> Request:
    return Request(
        kind=ReviewKind.ACTION,
        allowed=[kind for kind, flag in _FLAGS.items() if item["config"].get(flag)],
        name=item["action_request"]["action"],
        content=item["action_request"]["args"],
        description=description_of(item),
    )


def _response(outcome: Outcome) -> JsonObject:
    action = {"action": outcome.name, "args": outcome.args}
    match outcome.type:
        case DecisionType.APPROVE:
            return {"type": "accept", "args": action}
        case DecisionType.EDIT:
            return {"type": "edit", "args": action}
        case DecisionType.RESPOND:
            return {"type": "response", "args": outcome.value}
        case _:
            return {"type": "ignore", "args": None}


def _hear(value: Json) -> list[Said | None]:
    return [*map(_said, value if isinstance(value, list) else [value])]


def _said(response: Json) -> Said | None:
    match response:
        case {"type": "accept" | "edit", "args": {"action": str(name), "args": dict(args)}}:
            kind = DecisionType.EDIT if response["type"] == "edit" else DecisionType.APPROVE
            return Said(kind, args, name=name)
        case {"type": "accept"} if not response.get("args"):
            return Said(DecisionType.APPROVE)
        case {"type": "response", "args": words}:
            return Said(DecisionType.RESPOND, words)
        case {"type": "ignore"}:
            return Said(DecisionType.REJECT)
    return None


AGENT_INBOX = Dialect(
    "agent_inbox",
    _read,
    lambda outcomes: [*map(_response, outcomes)],
    _hear,
    [DecisionType.RESPOND],
)
