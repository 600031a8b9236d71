"""Describing a graph for the pages and the API, which never import one."""

import dataclasses
import operator
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from approvals.domain import annotations
from approvals.domain.values import JsonObject, jsonable
from approvals.models import Agent
from approvals.runtime import internals
from approvals.sdk.about import METADATA_KEY
from approvals.sdk.tools import arguments_schema

Graph = Pregel[Any, Any, Any, Any]

# LangGraph takes a message as text, a pair or an object, alone or in a list.
_MESSAGE = {
    "type": ["string", "array", "object"],
    "if": {"required": ["role"]},
    "else": {"required": ["type"]},
}
_CONVERSATION = {**_MESSAGE, "items": _MESSAGE, annotations.MESSAGES: True, "title": "Message"}


def describe_graph(graph: Graph) -> Agent:
    nodes = {
        f"{prefix}/{name}".lstrip("/").replace("|", "/"): node
        for prefix, level in [("", graph), *graph.get_subgraphs(recurse=True)]
        if isinstance(level, Pregel)
        for name, node in internals.nodes_of(level).items()
    }
    tools = {
        name: arguments_schema(tool)
        for node in nodes.values()
        if isinstance(node, ToolNode)
        for name, tool in node.tools_by_name.items()
    }
    return Agent(
        nodes=list(nodes),
        tools=jsonable(tools),
        input_schema=jsonable(_input_schema(graph)),
        context_schema=jsonable(_context_schema(graph.context_schema)),
        **jsonable((graph.config or {}).get("metadata", {}).get(METADATA_KEY, {})),
    )


def _input_schema(graph: Graph) -> JsonObject:
    if not isinstance(graph, CompiledStateGraph):
        return annotations.schema_of(graph.InputType)
    declared = graph.builder.input_schema
    hints = {n: hint for n, hint in annotations.hints_of(declared).items() if n in graph.channels}
    if not hints:
        return {}
    # What a custom reducer accepts need not be what it keeps, so such a field is left open.
    reducers = {name: annotations.reducer_of(hint) for name, hint in hints.items()}
    conversations = [name for name, hint in hints.items() if annotations.holds_messages(hint)]
    schema = annotations.object_schema(
        {
            name: hint
            if reducers[name] in (None, operator.add) and name not in conversations
            else Any
            for name, hint in hints.items()
        }
    )
    schema["properties"] |= dict.fromkeys(conversations, _CONVERSATION)
    # A TypedDict that is also the state lists fields that only later nodes fill in.
    if not (declared is graph.builder.state_schema and issubclass(declared, dict)):
        required = annotations.required_fields(declared)
        schema["required"] = [name for name in required if name in hints and not reducers[name]]
    return schema


def _context_schema(declared: Any) -> JsonObject:
    if not (hints := annotations.hints_of(declared)):
        return {}
    schema = annotations.object_schema(hints)
    if not issubclass(declared, dict):
        # LangGraph builds these from the context, and that fails on a missing field.
        schema["required"] = annotations.required_fields(declared)
    if dataclasses.is_dataclass(declared):
        schema["additionalProperties"] = False
    return schema
