"""An MCP server's request for input, as `langchain.mcp` pauses with it."""

from sayso_client.shared import schemas, validation
from sayso_client.shared.values import Json, JsonObject

INLINE = "x-inline"
"""The JSON Schema keyword for an object whose name is no part of its fields' labels."""


def requests_in(payload: Json) -> list[JsonObject]:
    match payload:
        case {"type": "mcp_elicitation", "requests": list(requests)}:
            keyed = [each for each in requests if isinstance(each, dict) and "key" in each]
            return keyed if keyed == requests else []
    return []


def answer_schema(payload: Json) -> JsonObject | None:
    if not (requests := requests_in(payload)):
        return None
    several = len(requests) > 1
    responses = {str(each["key"]): _response(each, is_titled=several) for each in requests}
    return _object({"responses": _object(responses)})


def suggested_answer(payload: Json) -> JsonObject:
    """Accept, with the defaults that the server gives."""

    def response(request: JsonObject) -> JsonObject:
        fields = schemas.properties(validation.usable(request.get("requested_schema")) or {})
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        return {"action": "accept", **({"content": defaults} if fields else {})}

    return {"responses": {str(each["key"]): response(each) for each in requests_in(payload)}}


def _response(request: JsonObject, *, is_titled: bool) -> JsonObject:
    schema = _object({"action": {"type": "string", "enum": ["accept", "decline", "cancel"]}})
    if is_titled:
        schema |= {"title": str(request.get("message") or request["key"]), INLINE: False}
    if not schemas.properties(content := validation.usable(request.get("requested_schema")) or {}):
        return schema
    # Someone who declines need not fill anything in.
    required = {"properties": {"content": {"required": content.get("required", [])}}}
    schema["properties"]["content"] = {**content, "required": [], INLINE: True}
    accepts = {"properties": {"action": {"const": "accept"}}}
    return schema | {"if": accepts, "then": {**required, "required": ["content"]}}


def _object(fields: JsonObject) -> JsonObject:
    return {"type": "object", "properties": fields, "required": list(fields), INLINE: True}
