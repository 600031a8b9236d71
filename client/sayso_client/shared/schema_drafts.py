"""Reading a schema of JSON Schema's drafts 4 to 2019-09 as one of 2020-12."""

import re

from sayso_client.shared.values import Json, JsonObject

_HOLD_SCHEMAS = {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
_HOLD_SCHEMAS |= {"additionalProperties", "unevaluatedProperties", "propertyNames"}
_HOLD_SCHEMAS |= {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
_NAME_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def upgraded(schema: Json) -> Json:
    """Give a copy with the same meaning. What is malformed stays so."""
    if isinstance(schema, list):
        return [*map(upgraded, schema)]
    if not isinstance(schema, dict):
        return schema
    result = _with_current_keywords(schema)
    for keyword, value in result.items():
        if keyword in _HOLD_SCHEMAS:
            result[keyword] = upgraded(value)
        elif keyword in _NAME_SCHEMAS and isinstance(value, dict):
            result[keyword] = {name: upgraded(part) for name, part in value.items()}
    return result


def with_current_tuple(schema: JsonObject) -> JsonObject:
    """Older drafts list a tuple's parts under `items`."""
    result = dict(schema)
    if isinstance(result.get("items"), list):
        if parts := result.pop("items"):
            result["prefixItems"] = parts
        if "additionalItems" in result:
            result["items"] = result.pop("additionalItems")
    return result


def _with_current_keywords(schema: JsonObject) -> JsonObject:
    result = with_current_tuple(schema)
    result.pop("$schema", None)  # It would switch jsonschema to a validator without our limits.
    if isinstance(reference := result.get("$ref"), str):
        result["$ref"] = re.sub(r"/items(?=/\d+(?:/|$))", "/prefixItems", reference)
    if isinstance(name := result.get("$id"), str) and re.fullmatch(r"#.+", name):
        del result["$id"]
        if not name.startswith("#/"):
            result["$anchor"] = name[1:]
    for exclusive, bound in _EXCLUSIVE.items():
        if isinstance(result.get(exclusive), bool) and result.pop(exclusive) and bound in result:
            result[exclusive] = result.pop(bound)
    if isinstance(result.get("dependencies"), dict):
        needs = result.pop("dependencies").items()
        result["dependentRequired"] = {n: need for n, need in needs if isinstance(need, list)}
        result["dependentSchemas"] = {n: need for n, need in needs if not isinstance(need, list)}
    return result
