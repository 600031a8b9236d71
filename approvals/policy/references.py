"""What a condition refers to, so that a mistake in it can be named before it meets a call."""

import re

from approvals.policy import normal_form

_VARIABLES = {"args", "name", "agent", "requester"}
_TOTAL = re.compile(r"\brecent_(?P<kind>sum|count)\((?P<arguments>[^()]*)\)")
_FIELD = re.compile(r"(?<![\w.])args(?:\.(?P<name>\w+)\b(?!\()|\[\s*(?P<literal>\0\d+\0)\s*\])")
_TRACED = re.compile(r"\b(?:origin|is_new)\(\s*(\0\d+\0)\s*\)")
_BOUND = re.compile(r"\.(?:all|exists|exists_one|map|filter)\(\s*(\w+)")
_TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}


def totals_in(source: str) -> list[tuple[str, list[str | None]]]:
    """Give each `sum` or `count` with its arguments. One that is not a literal is None."""
    bare, texts = _without_literals(source)
    return [
        (total["kind"], [texts.get(each.strip()) for each in total["arguments"].split(",")])
        for total in _TOTAL.finditer(bare)
    ]


def fields_in(source: str) -> list[str]:
    bare, texts = _without_literals(source)
    named = [found["name"] or texts[found["literal"]] for found in _FIELD.finditer(bare)]
    counted = [name for _kind, arguments in totals_in(source) for name in arguments[:-1] if name]
    traced = [re.split(r"[./]", texts[each].lstrip("/"))[0] for each in _TRACED.findall(bare)]
    return list(dict.fromkeys([*named, *counted, *traced]))


def origins_in(source: str) -> list[str]:
    """Give what `origin(…)` is compared with."""
    bare, texts = _without_literals(source)
    return [texts[each] for each in re.findall(r"\borigin\([^()]*\)\s*[=!]=\s*(\0\d+\0)", bare)]


def unknown_variables(source: str, used: list[str]) -> list[str]:
    known = _VARIABLES | _TYPES | set(_BOUND.findall(source))
    return [name for name in used if name.isidentifier() and name not in known]


def _without_literals(source: str) -> tuple[str, dict[str, str]]:
    """Put a placeholder for each literal, so that nothing inside one is taken for code."""
    texts = {}
    for literal in reversed(normal_form.literals(source)):
        texts[placeholder := f"\0{literal.start}\0"] = literal.text
        source = source[: literal.start] + placeholder + source[literal.end :]
    return source, texts
