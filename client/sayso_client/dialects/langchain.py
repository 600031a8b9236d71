"""LangChain's human-in-the-loop middleware, which deepagents also uses: batched and per call."""

from sayso_client.dialects.base import Dialect, Outcome, Request, Said, description_of, is_call
from sayso_client.shared import schemas, validation
from sayso_client.shared.kinds import DecisionType, ReviewKind
from sayso_client.shared.values import Json, JsonObject

_DECISIONS = [DecisionType.APPROVE, DecisionType.EDIT, DecisionType.REJECT, DecisionType.RESPOND]


def _read_batch(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    match payload:
        case {"action_requests": list(actions), "review_configs": list(configs)}:
            if all(is_call(action) for action in actions):
                return [_in_batch(action, place, configs) for place, action in enumerate(actions)]
    return []


def _in_batch(action: JsonObject, place: int, configs: list[Json]) -> Request:
    """Two calls of one tool may each have their own config, in the same order."""
    candidates = [*configs[place : place + 1], *reversed(configs)]
    own = (c for c in candidates if isinstance(c, dict) and c.get("action_name") == action["name"])
    config: JsonObject = next(own, {})
    return _request(action, config.get("allowed_decisions"), config.get("args_schema"))


def _read_call(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    if not (is_call(payload) and payload.get("type") == "tool_approval"):
        return []
    root = response_schema or {}
    options = root.get("oneOf") or root.get("anyOf")
    branches = [_fields(each, root) for each in (options if type(options) is list else [root])]
    by_type = {kind: fields for fields in branches for kind in _types(fields, root)}
    args = _fields(by_type.get("edit", {}).get("edited_action"), root).get("args")
    shared: JsonObject = {"$defs": {}}
    shared |= {key: root[key] for key in ("$defs", "definitions") if key in root}
    return [_request(payload, list(by_type) or None, {**args, **shared} if args else None)]


def _types(fields: dict[str, JsonObject], root: JsonObject) -> list[str]:
    field = _resolved(fields.get("type"), root)
    named = [field["const"]] if "const" in field else field.get("enum")
    return [*map(str, named)] if isinstance(named, list) else []


def _fields(schema: Json, root: JsonObject) -> dict[str, JsonObject]:
    target = _resolved(schema, root)
    return schemas.properties(target) if isinstance(target.get("properties"), dict) else {}


def _resolved(schema: Json, root: JsonObject) -> JsonObject:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        schema = schemas.follow(schema["$ref"], root)
    return schema if isinstance(schema, dict) else {}


def _allowed(listed: Json) -> list[DecisionType]:
    """A list that names nothing known allows nothing, so the call can only be turned down."""
    if not isinstance(listed, list):
        return [DecisionType.APPROVE, DecisionType.EDIT, DecisionType.REJECT]
    return [kind for kind in _DECISIONS if kind in listed] or [DecisionType.REJECT]


def _request(action: JsonObject, allowed: Json, schema: Json) -> Request:
    return Request(
        kind=ReviewKind.ACTION,
        allowed=_allowed(allowed),
        name=action["name"],
        content=action["args"],
        schema=validation.usable(schema),
        description=description_of(action),
        tool_call_id=str(action.get("tool_call_id") or ""),
    )


def _decision(outcome: Outcome) -> JsonObject:
    match outcome.type:
        case DecisionType.APPROVE:
            return {"type": "approve"}
        case DecisionType.EDIT:
            return {"type": "edit", "edited_action": {"name": outcome.name, "args": outcome.args}}
        case DecisionType.RESPOND:
            return {"type": "respond", "message": outcome.value}
        case _:
            return {"type": "reject", **({"message": outcome.message} if outcome.message else {})}


def hear(value: Json) -> list[Said | None]:
    """One decision may also stand alone."""
    match value:
        case {"decisions": list(decisions)} if len(value) == 1:
            return [*map(_said, decisions)]
    return [_said(value)]


def _said(decision: Json) -> Said | None:
    match decision:
        case {"type": "approve"} if len(decision) == 1:
            return Said(DecisionType.APPROVE)
        case {"type": "edit", "edited_action": {"name": str(name), "args": dict(args)}}:
            return Said(DecisionType.EDIT, args, name=name)
        case {"type": "respond", "message": message}:
            return Said(DecisionType.RESPOND, message)
        case {"type": "reject"} if isinstance(reason := decision.get("message") or "", str):
            return Said(DecisionType.REJECT, message=reason)
    return None


_WITH_WORDS = (DecisionType.RESPOND, DecisionType.REJECT)
BATCHED = Dialect(
    "langchain_batched",
    _read_batch,
    lambda outcomes: {"decisions": [*map(_decision, outcomes)]},
    hear,
    _WITH_WORDS,
)
PER_CALL = Dialect(
    "langchain_per_call", _read_call, lambda outcomes: _decision(outcomes[0]), hear, _WITH_WORDS
)
