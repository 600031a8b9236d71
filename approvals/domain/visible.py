"""Making every character of an agent's text visible to the person who must judge it."""

import re
import unicodedata
from collections.abc import Iterator

import idna
import regex

from sayso_client.shared.language import gettext as _

# These draw nothing, or a blank, and yet are outside the control and format categories.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp"}
_SUSPECT = re.compile(r"([ \t\r\n\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]{4,})|[^\t\n\r -~]")
_DOT = "[.\u3002\uff0e\uff61]"
_LABEL = r"[\w\u0300-\u036f-]{1,63}"
_FILE_ENDING = "(?:pdf|png|jpe?g|gif|docx?|xlsx?|csv|txt|xml)"
# After `@` or `//` anything is a domain. Elsewhere it must end like one, or prose would match.
_DOMAIN = re.compile(
    rf"(?:(?<=@)|(?<=//))(?:{_LABEL}{_DOT}){{1,9}}{_LABEL}"
    rf"|(?<![\w.-])(?:{_LABEL}\.){{1,9}}(?!{_FILE_ENDING}\b)[a-z]{{2,24}}(?![\w@-])"
)
# Alphabets that share letter shapes. Others, such as Japanese, are often written up against Latin.
_ALIKE = ("Latin", "Cyrillic", "Greek", "Armenian", "Cherokee", "Coptic", "Lisu")
_SCRIPTS = [regex.compile(rf"\p{{{name}}}") for name in _ALIKE]
_NOT_LATIN = regex.compile("|".join(each.pattern for each in _SCRIPTS[1:]))
_WORD = regex.compile(r"[\p{L}\p{M}\p{Cf}]{2,}")


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Cut text into `(piece, is_mark)`. A mark spells out what the eye would miss."""
    position = 0
    for match in () if text.isascii() else _DOMAIN.finditer(text):
        if not match[0].isascii() and (ascii_form := _punycode(match[0])):
            yield from _words(text[position : match.start()])
            yield from _pieces(match[0])
            yield ascii_form, True
            position = match.end()
    yield from _words(text[position:])


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Mark each word that mixes alphabets, with the letters that do not belong."""
    position = 0
    for word in _WORD.finditer(text) if not text.isascii() and _NOT_LATIN.search(text) else ():
        used = sorted(filter(None, (each.findall(word[0]) for each in _SCRIPTS)), key=len)
        if len(used) > 1:
            yield from _pieces(text[position : word.end()])
            odd = " ".join([*dict.fromkeys(used[0])][:5])
            yield _("mixed alphabets: {letters}").format(letters=odd), True
            position = word.end()
    yield from _pieces(text[position:])


def _punycode(domain: str) -> str:
    """Give a domain as the network reads it, which exposes a look-alike letter."""
    try:
        return idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        labels = (each.lower() for each in re.split(_DOT, domain))
        return ".".join(
            x if x.isascii() else f"xn--{x.encode('punycode').decode()}" for x in labels
        )


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    position = 0
    for match in _SUSPECT.finditer(text):
        if mark := _mark(match):
            yield text[position : match.start()], False
            yield mark, True
            position = match.end()
    yield text[position:], False


def flat(text: str) -> str:
    """Give text as one line, for places that cannot hold markup."""
    if _SUSPECT.search(text):
        text = "".join(f"[{piece}]" if is_mark else piece for piece, is_mark in pieces(text))
    return " ".join(text.split())


def _mark(match: re.Match[str]) -> str | None:
    found = match[0]
    if match[1]:
        lines = found.count("\n")
        if lines >= 4:
            return _("{count} line breaks").format(count=lines)
        # Anything shorter is ordinary indentation.
        return _("{count} blanks").format(count=len(found)) if len(found) >= 40 else None
    if _BLANK.match(found) or unicodedata.category(found) in _HIDDEN_CATEGORIES:
        return f"U+{ord(found):04X}"
    return None
