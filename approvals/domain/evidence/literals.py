"""Reading a tool's result that was written as JSON, or as Python prints its objects."""

import ast
import json
import re
import warnings
from contextlib import suppress
from datetime import date, datetime

from sayso_client.shared.values import Json, jsonable

_LONGEST_PRINTED = 100_000
_NOT_UNDERSTOOD = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError, OverflowError)
_OBJECT = re.compile(r"[{\[]|[A-Z]\w*\(\w+=")
_PYDANTIC = re.compile(r"\w+=\S")
_UNLIKE_PYTHON = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|<[\w.]+: (?P<member>[^<>]*)>"""
    r"|(?<!,) (?=\w+=)"
)


def structured(text: str) -> Json:
    """Give the object or the list that a tool's result spells, or else the text."""
    if text.startswith("A reviewer changed this call"):
        text = text.partition("\nResult: ")[2]
    bare = text.strip()
    if bare.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(bare, parse_constant=str)
    if len(bare) < _LONGEST_PRINTED and (_OBJECT.match(bare) or _PYDANTIC.match(bare)):
        source = _UNLIKE_PYTHON.sub(lambda found: found["text"] or found["member"] or ", ", bare)
        with suppress(*_NOT_UNDERSTOOD), warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source if _OBJECT.match(bare) else f"Model({source})", mode="eval")
            found = jsonable(_value(tree.body))
            if _OBJECT.match(bare) or len(found) > 1:
                return found
    return text


def _value(node: ast.expr | None) -> object:
    """Nothing is run. Whatever is not understood raises ValueError."""
    match node:
        case ast.Dict(keys, values):
            return {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [*map(_value, items)]
        case ast.Call(ast.Attribute(attr="date" | "datetime" as name), args, zone):
            moment = (date if name == "date" else datetime)(*map(ast.literal_eval, args))
            return str(moment) + " UTC" * any("utc" in ast.unparse(each).lower() for each in zone)
        case ast.Call(ast.Name("Decimal" | "UUID"), [ast.Constant(str(written))], []):
            return written
        case ast.Call(ast.Name(), [], [_, *_] as fields):
            return {str(each.arg): _value(each.value) for each in fields}
    return ast.literal_eval(node or "")
