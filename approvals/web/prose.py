"""An agent's text as safe HTML."""

import re
from collections.abc import Sequence
from typing import Any

import nh3
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from approvals.domain import visible

_LONGEST_FORMATTED = 20_000
_HEADING = re.compile(r"^#{1,6} +(\w[^\r\n]*)", re.MULTILINE)


def reveal(text: object) -> SafeString:
    """Escape it, and show the characters that would otherwise be invisible."""
    return mark_safe(
        "".join(
            format_html('<mark class="unseen">{}</mark>', piece) if is_mark else escape(piece)
            for piece, is_mark in visible.pieces(str(text))
        )
    )


def markdown(text: str) -> SafeString:
    """Give emphasis, lists, tables and code. A heading is only bold, and a link its address."""
    if len(text) > _LONGEST_FORMATTED:
        return format_html('<p class="value">{}</p>', reveal(text))
    # A real heading could pass for one of the page's own.
    return SafeString(
        _MARKDOWN.render(_HEADING.sub(lambda line: f"**{line[1].strip(' #*')}**", text))
    )


def inert_email(html: str) -> str:
    """Keep an email's layout, and nothing that runs, loads or leads anywhere."""
    styled = {"style", "align", "valign", "width", "height", "bgcolor", "colspan", "rowspan", "alt"}
    return nh3.clean(html, attributes={"*": styled})


def _code(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    return format_html("<code>{}</code>", reveal(tokens[at].content))


def _block(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    text = f"{tokens[at].info}\n{tokens[at].content}".strip()
    return format_html('<p class="value code">{}</p>', reveal(text))


def _address(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    opening = next(token for token in reversed(tokens[:at]) if token.type == "link_open")
    return format_html(" (<code>{}</code>)", reveal(opening.attrGet("href")))


_MARKDOWN = MarkdownIt("zero", {"breaks": True})
_MARKDOWN.enable(["backticks", "emphasis", "escape", "fence", "link", "list", "newline", "table"])
_MARKDOWN.add_render_rule("text", lambda _, tokens, at, *more: reveal(tokens[at].content))
_MARKDOWN.add_render_rule("code_inline", _code)
_MARKDOWN.add_render_rule("fence", _block)
_MARKDOWN.add_render_rule("th_open", lambda *_: "<th>")
_MARKDOWN.add_render_rule("td_open", lambda *_: "<td>")
_MARKDOWN.add_render_rule("link_open", lambda *_: "")
_MARKDOWN.add_render_rule("link_close", _address)
