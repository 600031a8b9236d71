"""Code on a page: coloured, with its white space kept, and with nothing in it unseen."""

import re
from collections.abc import Iterator
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String

from approvals.domain import visible

_LONGEST_COLOURED = 30_000
"""A lexer's patterns can be slow on text that was made to be."""
_GAP = re.compile(r"(\n(?:[ \t]*\n){3,})")
_ODD_SPACE = re.compile("([\r\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000])")
_MARK = "\0"
_STYLES = (
    *((Generic.Inserted, "added"), (Generic.Deleted, "removed"), (Generic, "keyword")),
    *((Keyword, "keyword"), (Name.Builtin, "keyword"), (Name.Tag, "keyword")),
    *((String, "literal"), (Number, "literal"), (Comment, "comment")),
)


def highlighted(text: str, language: str) -> SafeString:
    pieces = list(_pieces(text))
    marks = (piece for piece, is_mark in pieces if is_mark)
    source = "".join(_MARK if is_mark else piece for piece, is_mark in pieces) + "\n"
    is_coloured = language == "diff" or len(source) <= _LONGEST_COLOURED
    lexer = get_lexer_by_name(language if is_coloured else "text")
    tokens: list[tuple[Any, str]] = [
        (kind, part) for _at, kind, part in lexer.get_tokens_unprocessed(source)
    ]
    if "".join(part for _kind, part in tokens) != source:  # What is shown must be all of it.
        tokens = [(Name, source)]
    tokens = [token for token in tokens if token[1]]
    tokens[-1] = tokens[-1][0], tokens[-1][1][:-1]  # The line end that lexers need.
    html = []
    for kind, part in tokens:
        style = next((style for parent, style in _STYLES if kind in parent), "")
        html.append(f'<span class="{style}">{escape(part)}</span>' if style else escape(part))
    first, *rest = "".join(html).split(_MARK)
    marked = (format_html('<mark class="unseen">{}</mark>', next(marks)) + each for each in rest)
    return SafeString(first + "".join(marked))


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """A line at a time, so that no mark joins a statement to the comment above it."""
    if text.count("\r\n") == text.count("\n"):
        text = text.replace("\r\n", "\n")
    for place, part in enumerate(_GAP.split(text)):
        if place % 2:
            gap = _("{count} line breaks").format(count=part.count("\n"))
            yield from (("\n", False), (gap, True), ("\n", False))
            continue
        for number, line in enumerate(part.split("\n")):
            yield "\n" * bool(number), False
            for is_odd, run in enumerate(_ODD_SPACE.split(line)):
                yield from [(f"U+{ord(run):04X}", True)] if is_odd % 2 else visible.pieces(run)
