"""Agent Inbox: one request or a list of them, always answered with a list."""

from sayso_client.dialects.base import Dialect, Outcome, Request, Said, description_of
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject

_FLAGS = {
    DecisionType.APPROVE: "allow_accept",
    DecisionType.EDIT: "allow_edit",
    DecisionType.REJECT: "allow_ignore",
    DecisionType.RESPOND: "allow_respond",
}


def _read(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    requests = []
    for item in payload if isinstance(payload, list) else [payload]:
        match item:
            case {"action_request": {"action": str(name), "args": dict(args)}, "config": dict()}:
                allowed = [kind for kind, flag in _FLAGS.items() if item["config"].get(flag)]
            case _:
                return []
        if not allowed:
            return []
        description = description_of(item)
        requests.append(Request(ReviewKind.ACTION, allowed, name, args, description=description))
    return requests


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
