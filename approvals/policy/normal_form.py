"""A condition and its arguments without letter case, Unicode composition or outer spaces."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from approvals.domain.text import folded, normal_form
from sayso_client.shared.values import Json, JsonObject, dumps

_TOKEN = re.compile(
    r"""//[^\n]*|(?P<literal>(?<!\w)(?:[rR](?P<raw>'''|\"\"\"|'|")[\s\S]*?(?P=raw)"""
    r"""|(?P<quote>'''|\"\"\"|'|")(?:\\[\s\S]|[^\\])*?(?P=quote)))"""
)
_NAMES_A_FIELD = re.compile(
    r"(?:(?<!\bin)(?<=[\w\])])\[|\b(?:recent_sum|recent_count|origin|is_new)\([^()]*)\s*\Z"
)
_METHOD = re.compile(r"\b(?P<name>matches|contains|startsWith|endsWith)\((?:[^()]*,)?\s*\Z")
_IN_ARGS = re.compile(r"\s*in\s+args(?P<path>(?:\.\w+)*)")
_LOOKS_UP_A_VALUE = re.compile(r"[\w\])]\[\s*[A-Za-z_]|[\w\])]\s+in\s+args\b")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)?")
_BY_METHOD: dict[str, Callable[[str], str]] = {
    # Folding a pattern would turn \D into \d.
    "matches": lambda text: "(?i)" + unicodedata.normalize("NFKC", text),
    "contains": folded,
    "startsWith": lambda text: folded(text).lstrip(),
    "endsWith": lambda text: folded(text).rstrip(),
}


@dataclass(frozen=True)
class Literal:
    text: str
    start: int
    end: int


@lru_cache(maxsize=1024)
def literals(source: str) -> list[Literal]:
    import cel  # It loads its own command line too, which would slow every start.

    found = (match for match in _TOKEN.finditer(source) if match["literal"])
    return [Literal(cel.evaluate(match["literal"]), *match.span()) for match in found]


def of_text(text: str) -> str:
    """A time is left as it is, because `timestamp()` reads only capitals."""
    return text if _TIME.fullmatch(text) else normal_form(text)


def of_condition(source: str, args: JsonObject) -> str:
    """Rewrite the literals that values are compared with, and none that names a field."""
    for literal in reversed(literals(source)):
        before, after = source[: literal.start], source[literal.end :]
        if not (_NAMES_A_FIELD.search(before) or _is_sought_among_fields(after, args)):
            method = _METHOD.search(before)
            text = (_BY_METHOD[method["name"]] if method else of_text)(literal.text)
            source = before + dumps(text) + after
    return source


def of_arguments(args: JsonObject, source: str) -> JsonObject:
    # In `args.limits[args.currency]` a value is a key, so each key must be there in both forms.
    with_aliases = bool(_LOOKS_UP_A_VALUE.search(source))

    def normal(value: Json) -> Json:
        if isinstance(value, dict):
            fields = {name: normal(item) for name, item in value.items()}
            return {**{of_text(n): v for n, v in fields.items() if with_aliases}, **fields}
        if isinstance(value, list):
            return [*map(normal, value)]
        return of_text(value) if isinstance(value, str) else value

    return dict(normal(args))


def _is_sought_among_fields(after: str, args: JsonObject) -> bool:
    """`"X" in args.a` seeks a value if `a` is a list, and a field if it is an object."""
    if not (found := _IN_ARGS.match(after)):
        return False
    holder: Json = args
    for name in found["path"].split(".")[1:]:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return isinstance(holder, dict)
