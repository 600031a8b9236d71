"""Making every character of an agent's text visible to the person who must judge it."""

import re
import unicodedata
from collections.abc import Iterator

# These draw nothing, or a blank, and yet are outside the control and format categories.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp"}
_SUSPECT = re.compile(r"([ \t\r\n\u00a0\u2000-\u200a\u202f\u3000]{4,})|[^\t\n\r -~]")


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Cut text into `(piece, is_mark)`. A mark names hidden characters or counts padding."""
    position = 0
    for match in _SUSPECT.finditer(text):
        if mark := _mark(match):
            yield text[position : match.start()], False
            yield mark, True
            position = match.end()
    yield text[position:], False


def flat(text: str) -> str:
    """Give text as one line, for places that cannot hold markup."""
    return " ".join("".join(f"[{p}]" if mark else p for p, mark in pieces(text)).split())


def _mark(match: re.Match[str]) -> str | None:
    found = match[0]
    if match[1]:
        lines = found.count("\n")
        if lines >= 4:
            return f"{lines} line breaks"
        # Anything shorter is ordinary indentation.
        return f"{len(found)} blanks" if len(found) >= 40 else None
    if _BLANK.match(found) or unicodedata.category(found) in _HIDDEN_CATEGORIES:
        return f"U+{ord(found):04X}"
    return None
