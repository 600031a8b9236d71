"""LangChain's human-in-the-loop middleware, which deepagents also uses: batched and per call."""

from approvals.domain import schemas
from approvals.domain.dialects.base import Dialect, Outcome, Request, description_of, is_call
from approvals.domain.states import DecisionType, ReviewKind
from approvals.domain.values import Json, JsonObject


def _read_batch(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    match payload:
        case {"action_requests": list(actions), "review_configs": list(configs)} if all(
            is_call(action, "name") for action in actions
        ):
            by_name = {str(c.get("action_name")): c for c in configs if isinstance(c, dict)}
            return [
                _request(action, config.get("allowed_decisions"), config.get("args_schema"))
                for action in actions
                for config in [by_name.get(action["name"], {})]
            ]
    return []


def _read_call(payload: Json, response_schema: JsonObject | None) -> list[Request]:
    if not (is_call(payload, "name") and payload.get("type") == "tool_approval"):
        return []
    root = response_schema or {}
    branches = [
        _fields(branch, root) for branch in root.get("oneOf") or root.get("anyOf") or [root]
    ]
    by_type = {str(fields.get("type", {}).get("const")): fields for fields in branches}
    args = _fields(by_type.get("edit", {}).get("edited_action", {}), root).get("args")
    schema = {**args, "$defs": root.get("$defs", {})} if args else None
    return [_request(payload, list(by_type), schema)]


def _fields(schema: JsonObject, root: JsonObject) -> dict[str, JsonObject]:
    target = schemas.follow(schema["$ref"], root) if "$ref" in schema else schema
    return schemas.properties(target or {})


def _request(action: JsonObject, allowed: Json, schema: Json) -> Request:
    listed = [kind for kind in DecisionType if isinstance(allowed, list) and kind in allowed]
    return Request(
        kind=ReviewKind.ACTION,
        allowed=listed or [DecisionType.APPROVE, DecisionType.EDIT, DecisionType.REJECT],
        name=action["name"],
        content=action["args"],
        schema=schemas.usable(schema),
        description=description_of(action),
    )


def _decision(outcome: Outcome) -> JsonObject:
    match outcome.type:
        case DecisionType.APPROVE:
            return {"type": "approve"}
        case DecisionType.EDIT:
            return {"type": "edit", "edited_action": {"name": outcome.name, "args": outcome.args}}
        case DecisionType.RESPOND:
            return {"type": "respond", "message": outcome.value}
        case DecisionType.REJECT:
            return {"type": "reject", **({"message": outcome.message} if outcome.message else {})}


BATCHED = Dialect(
    "langchain_batched", _read_batch, lambda outcomes: {"decisions": [*map(_decision, outcomes)]}
)
PER_CALL = Dialect("langchain_per_call", _read_call, lambda outcomes: _decision(outcomes[0]))
