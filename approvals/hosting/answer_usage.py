"""Reading the code that called `interrupt()`, to see what it does with the answer.

The result only fills in forms, as `domain/answer_forms.py` describes. It never releases anything.
"""

import ast
import inspect
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import islice, takewhile
from types import FrameType
from typing import Any

from pydantic import BaseModel

from approvals.hosting.source_code import (
    LOGGING,
    UNKNOWN,
    Scope,
    acts_only_if_false,
    function_around,
    is_text_literal,
    name_of,
    scope_of,
    uses_of,
    value_of,
)
from sayso_client.shared import annotations, schemas
from sayso_client.shared.values import JsonObject

logger = logging.getLogger(__name__)

_LIBRARIES = (
    "approvals.hosting.",
    "approvals.sdk.",
    "langgraph.",
    "langchain.",
    "langchain_core.",
    "contextlib.",
)
_MOST_CALLERS, _MOST_EXPRESSIONS, _MOST_REMEMBERED = 5, 2_000, 1_000
_NORMALISING = {"strip", "lstrip", "rstrip", "lower", "upper", "casefold"}
_BY_CALLEE = {"bool": "tested", "int": "number", "float": "number", "Decimal": "number"}
_BY_TYPE = {"boolean": "tested", "integer": "number", "number": "number", "string": "text"}
_BY_CLASS = {"str": "may_be_text", "bool": "may_be_true", "list": "container"}

_remembered: dict[object, JsonObject] = {}


def usage_here(state_types: Mapping[str, Any]) -> JsonObject:
    """Call it from inside `interrupt()`. `state_types` tell of an answer that is only stored."""
    frames: Iterator[FrameType] = _stack()
    first = next((frame for frame in frames if not _is_library(frame.f_globals)), None)
    own = takewhile(lambda frame: not _is_library(frame.f_globals), frames)
    callers = [first, *islice(own, _MOST_CALLERS)] if first else []
    key = (*((f.f_code, f.f_code.co_filename, f.f_lasti) for f in callers), repr(state_types))
    if key not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        usage: JsonObject = {}
        try:
            _Reader(state_types).returned_to(callers, usage)
        except Exception:  # The agent's code can be anything, and a guess must not fail its run.
            logger.debug("The use of an answer could not be read.", exc_info=True)
        _remembered[key] = usage
    return _remembered.get(key, {})


@dataclass
class _Reader:
    state_types: Mapping[str, Any]
    seen: set[tuple[ast.AST, int]] = field(default_factory=set)

    def returned_to(self, frames: Sequence[FrameType], usage: JsonObject) -> None:
        """Follow the value of the call that the first of these frames is making."""
        frame = frames[0]
        scope = scope_of(frame.f_code, {**frame.f_globals, **frame.f_locals})
        _, line, _, column = list(frame.f_code.co_positions())[frame.f_lasti // 2]
        for node in ast.walk(scope.module):
            if isinstance(node, ast.Call) and (node.end_lineno, node.end_col_offset) == (
                line,
                column,
            ):
                self.follow(node, replace(scope, callers=frames[1:]), usage)

    def follow(self, node: ast.AST, scope: Scope, usage: JsonObject) -> None:
        """Note what is done with this expression, which has the answer as its value."""
        if (node, id(usage)) in self.seen or len(self.seen) > _MOST_EXPRESSIONS:
            return
        self.seen.add((node, id(usage)))
        match parent := scope.parents[node]:
            case ast.If() | ast.While() | ast.Assert() | ast.UnaryOp(op=ast.Not()):
                usage["tested"] = True
                if acts_only_if_false(node, scope):
                    usage["stops"] = True
            case ast.IfExp(test=test) if test is node:
                usage["tested"] = True
            case ast.BoolOp(op=ast.And(), values=values) if values[-1] is not node:
                usage["tested"] = True
            case ast.Await() | ast.IfExp() | ast.BoolOp():
                self.follow(parent, scope, usage)
            case ast.NamedExpr(target=target):
                self._assigned(target, parent, scope, usage)
                self.follow(parent, scope, usage)
            case ast.Assign(targets=targets):
                for each in targets:
                    self._assigned(each, parent, scope, usage)
            case ast.AnnAssign(target=target, annotation=annotation):
                _add_hint(value_of(annotation, scope), usage)
                self._assigned(target, parent, scope, usage)
            case ast.Subscript(value=value, slice=index) if value is node:
                if isinstance(name := value_of(index, scope), str):
                    self.follow(parent, scope, _key(usage, name, optional=False))
            case ast.Subscript(value=table):  # As in `routes[answer]`.
                _add_words(value_of(table, scope), usage)
            case ast.Attribute(attr=name):
                self._method(name, scope.parents[parent], scope, usage)
            case ast.Compare():
                _compared(node, parent, scope, usage)
            case ast.Match(cases=cases):
                for case in cases:
                    _matched(case.pattern, scope, usage)
            case ast.FormattedValue():
                usage["printed"] = True
            case ast.BinOp(op=operator):
                is_text = any(
                    is_text_literal(each) for each in ast.walk(parent) if each is not node
                )
                is_joined = isinstance(operator, ast.Add | ast.Mod) and is_text
                usage["text" if is_joined else "number"] = True
            case ast.Dict(keys=keys, values=values) if node in values:
                key = keys[values.index(node)]
                self._stored(key and value_of(key, scope), scope, usage)
            case ast.keyword(arg=name):
                self._passed(scope.parents[parent], name, scope, usage)
            case ast.Call(args=args) if node in args:
                self._passed(parent, args.index(node), scope, usage)
            case ast.Tuple(elts=items) if isinstance(at := scope.parents[parent], ast.Assign):
                for each in getattr(at.targets[0], "elts", ())[items.index(node) :][:1]:  # type: ignore[arg-type]
                    self._assigned(each, at, scope, usage)
            case ast.Return() | ast.Lambda():
                self._returned(node, scope, usage)
            case ast.Expr():
                pass
            case _:
                usage["passed_on"] = True

    def _assigned(self, target: ast.AST, at: Any, scope: Scope, usage: JsonObject) -> None:
        match target:
            case ast.Name(id=name):
                # A later question in the same block may take the name over.
                later = (
                    each
                    for each in ast.iter_child_nodes(scope.parents[at])
                    if isinstance(each, ast.Assign) and each.lineno > at.lineno
                )
                ends = (e.end_lineno for e in later if name in map(name_of, e.targets))
                last = next(ends, None) or sys.maxsize
                for use in uses_of(name, function_around(at, scope)):
                    if at.lineno <= use.lineno <= last:
                        self.follow(use, scope, usage)
            case ast.Subscript(slice=index):
                self._stored(value_of(index, scope), scope, usage)
            case ast.Attribute(attr=name):
                self._stored(name, scope, usage)
            case _:
                usage["passed_on"] = True

    def _method(self, name: str, call: ast.AST, scope: Scope, usage: JsonObject) -> None:
        first = value_of(call.args[0], scope) if isinstance(call, ast.Call) and call.args else None
        if name in ("get", "pop") and isinstance(first, str):
            self.follow(call, scope, _key(usage, first, optional=True))
        elif name in _NORMALISING or name == "result":  # A `@task` gives a future.
            self.follow(call, scope, usage)
            if name != "result" and not usage.get("words"):
                usage["text"] = True
        elif name == "startswith":
            _add_words(first, usage)
        elif hasattr(str, name):
            usage["text"] = True

    def _passed(self, call: Any, place: int | str | None, scope: Scope, usage: JsonObject) -> None:
        name, callee = name_of(call.func), value_of(call.func, scope)
        model = getattr(callee, "__self__", callee)  # `Model.model_validate(answer)`
        is_whole = place is None or model is not callee
        if name in _BY_CALLEE:
            usage[_BY_CALLEE[name]] = True
        elif name in ("str", "cast", "dict") and isinstance(place, int):
            self.follow(call, scope, usage)
        elif name == "isinstance" and place == 0:
            types = {name_of(each) for each in ast.walk(call.args[1])}
            usage.update({use: True for kind, use in _BY_CLASS.items() if kind in types})
        elif name == "loads" or place == "content":
            usage["text"] = True
        elif isinstance(model, type) and issubclass(model, BaseModel) and is_whole:
            _add_hint(model, usage)
        elif (
            inspect.isfunction(callee) and not _is_library(callee.__globals__) and place is not None
        ):
            self._parameter(inspect.unwrap(callee), place, usage)
        elif name not in (*LOGGING, "isinstance", "type"):
            usage["passed_on"] = True

    def _parameter(self, function: Any, place: int | str, usage: JsonObject) -> None:
        code = function.__code__
        names = code.co_varnames[: code.co_argcount]
        name = place if isinstance(place, str) else next(iter(names[place:]), "")
        scope = scope_of(code, function.__globals__)
        _add_hint(function.__annotations__.get(name), usage)
        for node in ast.walk(scope.module):
            if (
                isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
                and node.name == code.co_name
            ):
                for use in uses_of(name, node):
                    self.follow(use, scope, usage)

    def _returned(self, node: ast.AST, scope: Scope, usage: JsonObject) -> None:
        if scope.callers:
            return self.returned_to(scope.callers, usage)
        function = function_around(node, scope)
        name, is_read = getattr(function, "name", None), False
        for call in (each for each in ast.walk(scope.module) if isinstance(each, ast.Call)):
            match call:
                case ast.Call(func=callee) if name_of(callee) == name:
                    self.follow(call, scope, usage)
                case ast.Call(ast.Attribute(attr="add_conditional_edges"), [_, router, paths]) if (
                    router is function or name_of(router) == name
                ):
                    _add_words(value_of(paths, scope), usage)
                case _:
                    continue
            is_read = True
        if not is_read:
            usage["passed_on"] = True
        return None

    def _stored(self, name: object, scope: Scope, usage: JsonObject) -> None:
        """It goes into the state, and whichever node or router reads that field uses it."""
        if name == "content":
            usage["text"] = True
        if not (isinstance(name, str) and name in self.state_types):
            usage["passed_on"] = True
            return
        for node in ast.walk(scope.module):
            match node:
                case ast.Subscript(slice=ast.Constant(value=read), ctx=ast.Load()):
                    pass
                case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(value=read), *_]):
                    pass
                case ast.Attribute(value=ast.Name(), attr=read, ctx=ast.Load()):
                    pass
                case _:
                    continue
            is_the_answer = any(each is node for each, _ in self.seen)
            if read == name and not is_the_answer:
                self.follow(node, replace(scope, callers=()), usage)
        _add_hint(self.state_types[name], usage)
        if not usage.keys() - {"optional"}:
            usage["passed_on"] = True


def _compared(node: ast.AST, compare: ast.Compare, scope: Scope, usage: JsonObject) -> None:
    operator, is_left = compare.ops[0], compare.left is node
    other = value_of(compare.comparators[0] if is_left else compare.left, scope)
    if isinstance(operator, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        usage["number"] = True
    elif other is UNKNOWN:
        usage["passed_on"] = True
    elif isinstance(operator, ast.In | ast.NotIn) and not is_left:
        # `"yes" in answer.lower()` looks for a word, and `"amount" in answer` for a key.
        _add_words(other if isinstance(node, ast.Call) else None, usage)
    else:
        _add_words(other, usage)
    check = scope.parents[compare]
    is_guard = isinstance(check, ast.If) and isinstance(check.body[-1], ast.Raise)
    if is_guard and isinstance(operator, ast.NotIn) and usage.get("words"):
        usage["closed"] = True


def _matched(pattern: ast.pattern, scope: Scope, usage: JsonObject) -> None:
    match pattern:
        case ast.MatchValue(value=value):
            _add_words(value_of(value, scope), usage)
        case ast.MatchSingleton(value=value):
            _add_words(value, usage)
        case ast.MatchOr(patterns=patterns):
            for each in patterns:
                _matched(each, scope, usage)
        case ast.MatchMapping(keys=keys, patterns=patterns):
            for key, each in zip(keys, patterns, strict=True):
                _matched(each, scope, _key(usage, str(value_of(key, scope)), optional=True))


def _add_words(value: object, usage: JsonObject) -> None:
    is_many = isinstance(value, list | tuple | set | frozenset | dict)
    for each in value if is_many else [value]:  # type: ignore[attr-defined]
        word = each.value if isinstance(each, Enum) else each
        if isinstance(word, bool):
            usage.update(tested=True, **({"may_be_true": True} if word else {}))
        elif isinstance(word, str) and word and word not in usage.setdefault("words", []):
            usage["words"].append(word)


def _add_hint(hint: object, usage: JsonObject) -> None:
    def add(schema: JsonObject, usage: JsonObject) -> None:
        if options := schema.get("enum") or schema.get("const"):
            _add_words(options, usage)
            usage["closed"] = True
        if (use := _BY_TYPE.get(schema.get("type", ""))) and not usage.get("words"):
            usage[use] = True
        for name, each in schemas.properties(schema).items():
            add(each, _key(usage, name, optional=name not in schema.get("required", ())))

    if hint not in (None, UNKNOWN):
        add(schemas.outline(annotations.schema_of(hint)), usage)


def _key(usage: JsonObject, name: str, *, optional: bool) -> JsonObject:
    found: JsonObject = usage.setdefault("keys", {}).setdefault(name, {"optional": optional})
    found["optional"] &= optional
    return found


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _is_library(names: Mapping[str, Any]) -> bool:
    return f"{names.get('__name__')}.".startswith(_LIBRARIES)
