"""The schema of a tool that is being called. Every call needs it, to know its secrets."""

from weakref import WeakKeyDictionary

from langchain_core.tools import BaseTool

from approvals.sdk.tool_arguments import arguments_schema
from approvals.sdk.tool_classes import structured
from sayso_client.shared.values import JsonObject, jsonable

_known: WeakKeyDictionary[type, JsonObject] = WeakKeyDictionary()


def schema_of(tool: BaseTool) -> JsonObject:
    if isinstance(tool.args_schema, dict):
        return dict(jsonable(arguments_schema(tool)))
    owner = tool.args_schema or type(tool)
    if owner not in _known:
        _known[owner] = jsonable(arguments_schema(structured(tool)))
    return _known[owner]
