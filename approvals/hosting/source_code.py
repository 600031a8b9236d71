"""Reading an agent's source, without running any of it."""

import ast
import inspect
import linecache
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

LOGGING = {"print", "debug", "info", "warning", "error"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DOING = (ast.Expr, ast.Assign, ast.With, ast.AsyncWith, ast.Try)
UNKNOWN = object()


@dataclass(frozen=True)
class Scope:
    module: ast.Module
    parents: Mapping[ast.AST, ast.AST]
    names: Mapping[str, Any]
    callers: Sequence[FrameType] = ()


def scope_of(code: CodeType, names: Mapping[str, Any]) -> Scope:
    return Scope(*_parsed("".join(linecache.getlines(code.co_filename))), names)


@lru_cache(maxsize=32)
def _parsed(source: str) -> tuple[ast.Module, dict[ast.AST, ast.AST]]:
    module = ast.parse(source)
    return module, {c: node for node in ast.walk(module) for c in ast.iter_child_nodes(node)}


def value_of(node: ast.AST, scope: Scope) -> Any:
    """Give what a literal, a name or a type stands for, without running any of the agent's code."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return scope.names.get(name, {"bool": bool, "str": str, "int": int}.get(name, UNKNOWN))
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return tuple(value_of(item, scope) for item in items)
        case ast.Dict(keys=keys):
            return tuple(value_of(key, scope) for key in keys if key)
        case ast.Attribute(value=owner, attr=name):
            holder = value_of(owner, scope)
            if inspect.isclass(holder) or inspect.ismodule(holder):
                return getattr(holder, name, UNKNOWN)
            if name == "value":  # An enum's member stands for its value.
                return holder
            # Only what its class holds: the next instance's own values may differ.
            shared = inspect.getattr_static(type(holder), name, None)
            return shared if isinstance(shared, str | tuple | list | set | frozenset) else UNKNOWN
        case ast.Subscript(value=generic, slice=index) if name_of(generic) == "Literal":
            return value_of(generic, scope)[value_of(index, scope)]
    return UNKNOWN


def uses_of(name: str, function: ast.AST) -> list[ast.Name]:
    found = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    loaded = (node for node in found if node.id == name and isinstance(node.ctx, ast.Load))
    return sorted(loaded, key=lambda node: (node.lineno, node.col_offset))


def function_around(node: ast.AST, scope: Scope) -> ast.AST:
    while node in scope.parents and not isinstance(node, _FUNCTIONS):
        node = scope.parents[node]
    return node


def name_of(node: ast.AST) -> str:
    return str(getattr(node, "id", getattr(node, "attr", "")))


def is_text_literal(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def acts_only_if_false(node: ast.AST, scope: Scope) -> bool:
    """As in `if answer["cancel"]: return`, with the payment after it."""
    is_negated = isinstance(scope.parents[node], ast.UnaryOp)
    test = scope.parents[scope.parents[node] if is_negated else node]
    if not isinstance(test, ast.If):
        return False
    block = ast.iter_child_nodes(scope.parents[test])
    rest = [each for each in block if isinstance(each, ast.stmt) and each.lineno > test.lineno]

    def acts(branch: list[ast.stmt]) -> bool:
        leaves = branch and isinstance(branch[-1], ast.Return | ast.Raise | ast.Continue)
        statements = (each for each in branch + rest * (not leaves) if isinstance(each, _DOING))
        calls = (c for each in statements for c in ast.walk(each) if isinstance(c, ast.Call))
        return any(name_of(call.func) not in LOGGING for call in calls)

    if_true, if_false = (test.orelse, test.body) if is_negated else (test.body, test.orelse)
    return acts(if_false) and not acts(if_true)
