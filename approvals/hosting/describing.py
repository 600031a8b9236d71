"""Describing a graph for the pages and the API, which never import one."""

import dataclasses
import inspect
import operator
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, get_type_hints

from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from approvals.domain.fingerprints import fingerprint
from approvals.hosting import internals
from approvals.hosting.tool_schemas import schema_of
from approvals.models import Agent
from approvals.sdk.about import METADATA_KEY
from approvals.sdk.step import is_guarded
from sayso_client.shared import annotations, schemas
from sayso_client.shared.values import JsonObject, jsonable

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
    functions = {path: internals.function_of(node) for path, (node, *_) in nodes.items()}
    breakpoints = [
        path
        for path, (_, level, name) in nodes.items()
        if level.interrupt_before_nodes == "*" or name in level.interrupt_before_nodes
    ]
    picture = {
        "edges": [*_edges(graph), *handlers],
        "outer_edges": _edges(graph, xray=False) if len(levels) > 1 else None,
        "output_schema": jsonable(_output_schema(graph)),
        "tools_of": {path: list(by_name) for path, by_name in held.items()},
        "irreversible": {
            "node": [path for path, (node, *_) in nodes.items() if _is_declared(node)],
            "tool": [name for name, tool in tools.items() if _is_declared(tool)],
        },
        "destructive": [name for name, tool in tools.items() if _is_destructive(tool.metadata)],
        "results": {name: _result_schema(tool) for name, tool in tools.items()},
        "asks": {
            "node": [path for path, function in functions.items() if _calls_interrupt(function)],
            "tool": [
                *(name for function in functions.values() for name in _asked_about_by(function)),
                *(n for n, tool in tools.items() if _calls_interrupt(internals.function_of(tool))),
            ],
        },
        "breakpoints": breakpoints,
        "placeholders": [path for path in breakpoints if _is_placeholder(*nodes[path])],
    }
    inputs = {path: _node_schema(level, name) for path, (_, level, name) in nodes.items()}
    reached = {tool.name: tool for tool in _tools_used_by(functions.values(), set())} | tools
    return Agent(
        nodes=inputs,
        picture=picture,
        tools={name: schema_of(tool) for name, tool in tools.items()},
        fingerprints={f"node:{path}": fingerprint(schema) for path, schema in inputs.items()}
        | {f"tool:{name}": fingerprint(schema_of(tool)) for name, tool in reached.items()},
        input_schema=jsonable(_input_schema(graph)),
        state_schema=jsonable(_state_schema(graph)),
        context_schema=jsonable(_context_schema(graph.context_schema)),
        **jsonable((graph.config or {}).get("metadata", {}).get(METADATA_KEY, {})),
    )


def _is_placeholder(node: Any, level: Any, name: str) -> bool:
    """An empty node before a router is there for a person to set what the router reads."""
    code = getattr(internals.function_of(node), "__code__", None)
    has_router = bool(getattr(getattr(level, "builder", None), "branches", {}).get(name))
    return bool(has_router and code and not code.co_names)


def _tools_used_by(values: Iterable[object], seen: set[int]) -> Iterator[BaseTool]:
    """Find the tools that nodes call by hand, among the names that their own module's code uses."""
    for value in values:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, BaseTool):
            yield value
        elif isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            yield from (item for item in items if isinstance(item, BaseTool))
        elif inspect.isfunction(value):
            function = inspect.unwrap(value)
            with suppress(TypeError, ValueError):  # Not a Python function, or has an unset name.
                names = inspect.getclosurevars(function)
                used = [*names.nonlocals.values(), *names.globals.values()]
                own = (
                    v for v in used if not inspect.isfunction(v) or v.__module__ == value.__module__
                )
                yield from _tools_used_by(own, seen)


def _result_schema(tool: BaseTool) -> JsonObject:
    """Describe what the tool returns, so that pages can show the amounts in it as money."""
    with suppress(NameError, TypeError):
        hints = get_type_hints(internals.function_of(tool), include_extras=True)
        return dict(jsonable(annotations.schema_of(hints.get("return", Any))))
    return {}


def _is_destructive(metadata: object, depth: int = 4) -> bool:
    """MCP's adapters each keep a tool's annotations in another place."""
    return isinstance(metadata, dict) and any(
        value is True
        if key in ("destructiveHint", "destructive_hint")
        else depth and _is_destructive(value, depth - 1)
        for key, value in metadata.items()
    )


def _calls_interrupt(function: object) -> bool:
    code = getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None)
    is_middleware = hasattr(getattr(function, "__self__", None), "interrupt_on")
    return is_middleware or (code is not None and "interrupt" in code.co_names)


def _asked_about_by(function: object) -> list[str]:
    """Name the tools that this node asks about, if it is LangChain's middleware."""
    return list(getattr(getattr(function, "__self__", None), "interrupt_on", ()))


def _is_declared(step: internals.Node) -> bool:
    return is_guarded(internals.function_of(step))


def _edges(graph: Graph, *, xray: bool = True) -> list[tuple[str, str, bool]]:
    """Give `(from, to, is conditional)`. With `xray`, subgraphs are opened up."""
    try:
        edges = graph.get_graph(xray=xray).edges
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
    # So does the input that `create_agent` makes from its state and its middleware's.
    is_chat = any(map(annotations.holds_messages, annotations.hints_of(declared).values()))
    is_the_state = declared is graph.builder.state_schema or is_chat
    if schema and not (is_the_state and issubclass(declared, dict)):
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


def _output_schema(graph: Graph) -> JsonObject:
    if not isinstance(graph, CompiledStateGraph):
        return {}
    return _update_schema(graph, graph.builder.output_schema)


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
