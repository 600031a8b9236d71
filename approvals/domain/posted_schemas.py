"""Limits on a schema that an outside agent posts, so that checking against it stays quick."""

from approvals.domain.errors import Invalid
from sayso_client.shared import schemas, validation
from sayso_client.shared.annotations import MESSAGES
from sayso_client.shared.values import Json, JsonObject

MAX_PARTS = 5_000
_MAX_DEPTH = 64
_REFUSED = {"$dynamicRef", "patternProperties", "unevaluatedItems", "unevaluatedProperties"}
# A conversation is shown without its bookkeeping, which would let arguments hide there.
_REFUSED |= {MESSAGES}


def check_posted(schema: JsonObject) -> None:
    if validation.usable(schema) is None:
        raise Invalid.field("schema", "This is not a valid JSON Schema.")
    waiting: list[tuple[Json, int]] = [(schema, 0)]
    for _ in range(MAX_PARTS):
        if not waiting:
            return
        part, depth = waiting.pop()
        if depth > _MAX_DEPTH:
            break
        if isinstance(part, list):
            waiting += [(item, depth + 1) for item in part]
        elif isinstance(part, dict):
            waiting += [(item, depth + 1) for item in _inside(part, schema, depth)]
    raise Invalid.field("schema", f"It must not be recursive, or have over {MAX_PARTS:,} parts.")


def _inside(part: JsonObject, root: JsonObject, depth: int) -> list[Json]:
    refused = _REFUSED | ({"$id", "$schema"} if depth else set())
    if used := sorted(refused & part.keys()):
        raise Invalid.field("schema", f"{used[0]} is not supported here.")
    if not isinstance(reference := part.get("$ref"), str):
        return list(part.values())
    if (target := schemas.follow(reference, root)) is None or validation.usable(target) is None:
        raise Invalid.field("schema", "A $ref must point to a schema within this one.")
    return [*part.values(), target]
