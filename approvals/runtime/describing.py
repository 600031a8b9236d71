"""Describing a graph for the pages and the API, which never import one."""

import dataclasses
import operator
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from approvals.domain import annotations, schemas
from approvals.domain.values import JsonObject, jsonable
from approvals.models import Agent
from approvals.runtime import internals
from approvals.sdk.about import METADATA_KEY
from approvals.sdk.step import is_guarded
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
    levels = {
        f"{prefix.replace('|', '/')}/".lstrip("/"): level
        for prefix, level in [("", graph), *graph.get_subgraphs(recurse=True)]
        if isinstance(level, Pregel)
    }
    nodes = {
        prefix + name: (node, level, name)
        for prefix, level in levels.items()
        for name, node in internals.nodes_of(level).items()
    }
    held = {path: n.tools_by_name for path, (n, *_) in nodes.items() if isinstance(n, ToolNode)}
    tools = {name: tool for by_name in held.values() for name, tool in by_name.items()}
    handlers = [
        (path, path.removesuffix(name) + handler, True)
        for path, (_, level, name) in nodes.items()
        if (handler := level.nodes[name].error_handler_node)
    ]
    picture = {
        "edges": [*_edges(graph), *handlers],
        "tools_of": {path: list(by_name) for path, by_name in held.items()},
        "irreversible": {
            "node": [path for path, (node, *_) in nodes.items() if _is_declared(node)],
            "tool": [name for name, tool in tools.items() if _is_declared(tool)],
        },
        "breakpoints": [
            path
            for path, (_, level, name) in nodes.items()
            if level.interrupt_before_nodes == "*" or name in level.interrupt_before_nodes
        ],
    }
    return Agent(
        nodes={path: _node_schema(level, name) for path, (_, level, name) in nodes.items()},
        picture=picture,
        tools=jsonable({name: arguments_schema(tool) for name, tool in tools.items()}),
        input_schema=jsonable(_input_schema(graph)),
        state_schema=jsonable(_state_schema(graph)),
        context_schema=jsonable(_context_schema(graph.context_schema)),
        **jsonable((graph.config or {}).get("metadata", {}).get(METADATA_KEY, {})),
    )


def _is_declared(step: internals.Node) -> bool:
    return is_guarded(internals.function_of(step))


def _edges(graph: Graph) -> list[tuple[str, str, bool]]:
    """Give `(from, to, is conditional)`, with subgraphs opened up."""
    try:
        edges = graph.get_graph(xray=True).edges
    except Exception:
        # LangGraph draws by a dry run with empty values, which some reducers do not survive.
        return []
    return [(e.source.replace(":", "/"), e.target.replace(":", "/"), e.conditional) for e in edges]


def _node_schema(graph: Graph, name: str) -> JsonObject:
    spec = graph.builder.nodes.get(name) if isinstance(graph, CompiledStateGraph) else None
    return _fields_schema(spec.input_schema) if spec else {}


def _fields_schema(declared: Any) -> JsonObject:
    hints = annotations.hints_of(declared).items()
    plain = {name: hint for name, hint in hints if not annotations.holds_messages(hint)}
    return dict(jsonable(annotations.object_schema(plain)))


def _input_schema(graph: Graph) -> JsonObject:
    if not isinstance(graph, CompiledStateGraph):
        parts = [graph.InputType, *annotations.hints_of(graph.InputType).values()]
        is_chat = any(map(annotations.holds_messages, parts))
        return {} if is_chat else annotations.schema_of(graph.InputType)
    declared = graph.builder.input_schema
    schema = _update_schema(graph, declared)
    # A TypedDict that is also the state lists fields that only later nodes fill in.
    if schema and not (declared is graph.builder.state_schema and issubclass(declared, dict)):
        plain = schema["properties"].keys() - _merged(declared)
        schema["required"] = [n for n in annotations.required_fields(declared) if n in plain]
    return schema


def _state_schema(graph: Graph) -> JsonObject:
    """Describe a fork's edits. A field with a reducer is marked, as a form cannot replace it."""
    if not isinstance(graph, CompiledStateGraph):
        return {}
    declared = graph.builder.state_schema
    schema = _update_schema(graph, declared)
    return schema and schemas.read_only(schema, _merged(declared) & schema["properties"].keys())


def _merged(declared: Any) -> set[str]:
    return {n for n, hint in annotations.hints_of(declared).items() if annotations.reducer_of(hint)}


def _update_schema(graph: Graph, declared: Any) -> JsonObject:
    hints = {n: hint for n, hint in annotations.hints_of(declared).items() if n in graph.channels}
    if not hints:
        return {}
    conversations = [name for name, hint in hints.items() if annotations.holds_messages(hint)]
    # What a custom reducer accepts need not be what it keeps, so such a field is left open.
    custom = [n for n in hints if annotations.reducer_of(hints[n]) not in (None, operator.add)]
    schema = annotations.object_schema(hints | dict.fromkeys([*custom, *conversations], Any))
    schema["properties"] |= dict.fromkeys(conversations, _CONVERSATION)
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
