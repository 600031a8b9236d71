"""Reading a JSON Schema, as to lay out a page. `validation` checks values against one."""

from collections.abc import Collection
from urllib.parse import unquote

from sayso_client.shared.schema_drafts import with_current_tuple
from sayso_client.shared.values import Json, JsonObject

_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def infer(value: Json) -> JsonObject:
    """Make a schema that holds an edit to the JSON types that the value already has."""
    kind = str if isinstance(value, str) else type(value)
    schema: JsonObject = {"type": _TYPES[kind]} if value is not None else {}
    if isinstance(value, dict):
        schema["properties"] = {name: infer(item) for name, item in value.items()}
    return schema


def properties(schema: JsonObject) -> dict[str, JsonObject]:
    fields = schema.get("properties") or {}
    return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}


def outlined_fields(schema: Json) -> dict[str, JsonObject]:
    return properties(outline(schema))


def read_only(schema: JsonObject, names: Collection[str]) -> JsonObject:
    fields = properties(schema)
    fixed = {name: {**fields.get(name, {}), "readOnly": True} for name in names}
    return {**schema, "properties": fields | fixed}


def outline(schema: Json, root: Json = None, seen: tuple[str, ...] = ()) -> JsonObject:
    """Simplify a schema for display: follow references, and read `X | None` as a nullable X.

    The result may allow more than the original, so it is never used to check a value.
    """
    if not isinstance(schema, dict):
        return {}
    root, schema = root or schema, with_current_tuple(schema)
    result = {key: item for key, item in schema.items() if key not in ("$ref", "$defs")}
    inherited: dict[str, JsonObject] = {}
    if (reference := schema.get("$ref")) and reference not in seen:
        target = outline(follow(reference, root), root, (*seen, reference))
        result, inherited = {**target, **result}, properties(target)
    if isinstance(result.get("type"), list):
        result["anyOf"] = [{"type": name} for name in result.pop("type")]
    if options := result.pop("anyOf", None):
        real = [option for option in options if option != {"type": "null"}]
        only = outline(real[0], root, seen) if len(real) == 1 else {}
        if [each.get("type") for each in real if isinstance(each, dict)] == ["number", "string"]:
            only = {**real[0], "format": "decimal"}  # As pydantic describes a `Decimal`.
        result = {**only, **result, "nullable": len(real) < len(options)}
    if "properties" in schema:
        fields = schema["properties"].items()
        own = {name: outline(item, root, seen) for name, item in fields}
        both = {name: {**inherited.get(name, {}), **field} for name, field in own.items()}
        result["properties"] = inherited | both
    if "items" in schema:
        result["items"] = outline(schema["items"], root, seen)
    return result


def follow(reference: str, root: JsonObject) -> Json:
    """Give what a local reference such as `#/$defs/Order` points at, or None."""
    found: Json = root if reference.startswith("#") else None
    for part in reference.split("/")[1:]:
        if isinstance(found, list):
            found = {str(position): item for position, item in enumerate(found)}
        name = unquote(part).replace("~1", "/").replace("~0", "~")
        found = found.get(name) if isinstance(found, dict) else None
    return found
