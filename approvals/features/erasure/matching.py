"""Finding a text however it was written, and taking it out of stored values."""

import base64
import binascii
import hashlib
import html
import json
import re
import unicodedata
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import cached_property
from urllib.parse import unquote

import regex

from approvals.domain import drawing
from approvals.domain.errors import Invalid
from sayso_client.shared import money
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, jsonable

MARK = "[erased]"
LEAST_LETTERS, LEAST_DIGITS, MOST_CHARACTERS = 4, 6, 500

_UNSEEN = regex.compile(r"[\p{Cf}\P{ccc=0}]")
_ALIKE = str.maketrans(
    dict(zip("\u0131øłđðħ", "iolddh", strict=True))
    | {"æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u2010\u2012\u2013\u2014\u2212", "-")
)
"""What Unicode does not take for another character with an accent, but people do."""
_ESCAPE = re.compile(
    r"(?<!\\)\\++(?:ud[89ab][0-9a-f]{2}\\++u[0-9a-f]{4}|u[0-9a-f]{4}|(?-i:[nrt\"/]))"
    r"|%[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|%[0-7][0-9a-f]|&#?[a-z0-9]{2,8};",
    re.IGNORECASE,
)
"""A character as JSON writes it, also in JSON within JSON, or as an address or HTML does."""
_ESCAPE_OR_CHARACTER = re.compile(f"{_ESCAPE.pattern}|.", re.IGNORECASE | re.DOTALL)
_CHARACTER = re.compile(".", re.DOTALL)
_BASE64 = re.compile(
    r"(?<!\\)[A-Za-z0-9+/]{8,}+(?:(?:\r?\n|(?:\\++r)?\\++n)[A-Za-z0-9+/]++)*+={0,2}"
)
_OUR_ID = re.compile(r"[0-9a-f]{64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_QUANTITY = re.compile(r"(amount|total|price|cents|^size)$", re.IGNORECASE)
_SMALL_FILE = 1_000
_GAP = r"(?:[-+_,.;/|>* ]|</?[a-z]{1,6} ?/?>){0,8}"
"""Between two words, as in a file's name, a quoted email or an address in HTML."""
_LEAST_CUT = 3


class Needle:
    """A text to find, whatever its letter case, accents, spacing or escaping."""

    def __init__(self, text: str) -> None:
        self.plain = plain(text[: MOST_CHARACTERS + 1]).strip()
        self._files: dict[bytes, bool | None] = {}
        if len(text) > MOST_CHARACTERS:
            raise Invalid.field("text", _("Use at most 500 characters."))
        if jsonable(text) != text:
            words = _("The text holds half of a surrogate pair, which is not a character.")
            raise Invalid.field("text", words)
        telling = unicodedata.normalize("NFC", "".join(filter(str.isalnum, self.plain)))
        # A Chinese or Korean character says as much as two letters.
        weight = sum(1 + (unicodedata.east_asian_width(each) == "W") for each in telling)
        if weight < (LEAST_DIGITS if telling.isdigit() else LEAST_LETTERS):
            words = _("This would match too much. Give at least 4 letters, or 6 digits.")
            raise Invalid.field("text", words)
        # Account and phone numbers are grouped in any way.
        is_a_number = sum(map(str.isdigit, telling)) >= LEAST_DIGITS
        self._words = re.sub(r"[ ,]+|(?<=[^\W\d])-(?=[^\W\d])", " ", self.plain).split()
        self._pieces = [
            (_GAP * bool(n and not at) or "[ +]?" * is_a_number * bool(at)) + re.escape(character)
            for n, word in enumerate(self._words)
            for at, character in enumerate(word)
        ]
        self._whole = "".join(self._pieces)
        self._pattern = re.compile(self._whole)
        self._in_parts = re.compile(rf"(?<![^\W_]){self._whole}(?![^\W_])")

    @cached_property
    def and_its_ends(self) -> "Needle":
        """Give one that also finds what is left where an excerpt or a title cut the text in two.

        That may be anybody's first name, so it is only for records that hold the whole text too.
        """
        pieces, cuts = self._pieces, range(_LEAST_CUT, len(self._pieces))
        heads = "|".join("".join(pieces[:n]) for n in reversed(cuts))
        tails = "|".join("".join(pieces[-n:]).removeprefix(_GAP) for n in reversed(cuts))
        ends = [rf"(?<![^\W_])(?:{heads})(?=,? ?\.\.\.)", rf"(?<=\.\.\.)(?:{tails})"] * bool(cuts)
        wider = copy(self)
        wider._pattern, wider._files = re.compile("|".join([self._whole, *ends])), {}
        return wider

    def may_be_in(self, stored: str) -> bool:
        """For a first look at stored JSON, in which the text may lie in several values."""
        if self.is_in(stored):
            return True
        folded = plain(_ESCAPE.sub(lambda found: _unescaped(found[0]), stored))
        return len(self._words) > 1 and all(word in folded for word in self._words)

    def is_in(self, text: str) -> bool:
        if self._is_written_in(text):
            return True
        return any(self._is_in_encoded(found[0]) for found in _BASE64.finditer(text))

    def is_in_file(self, content: bytes) -> bool | None:
        """None if that cannot be told, as of a scan."""
        if len(content) < _SMALL_FILE and not drawing.is_pdf(content):
            return self._search(content)
        if (key := hashlib.sha256(content).digest()) not in self._files:
            self._files[key] = self._search(content)
        return self._files[key]

    def struck(self, value: Json, name: str = "") -> Json:
        """Give the value without the text. A file that holds it goes whole, and amounts stay."""
        if isinstance(value, dict):
            kept: dict[str, Json] = {}
            for key, item in zip(value, self._struck_across([*value.values()]), strict=True):
                new = self.struck(key)
                new = f"{new} {len(kept)}" if new != key and (new in kept or new in value) else new
                kept[new] = self.struck(item, key)
            return kept
        if isinstance(value, list):
            return [self.struck(item, name) for item in self._struck_across(value)]
        if type(value) not in (str, int) or not self.is_in(text := str(value)):
            return value
        if _QUANTITY.search(name) and money.as_decimal(value) is not None:
            return value
        if type(value) is int or _OUR_ID.fullmatch(text):
            return MARK if type(value) is int or text == self.plain else value
        text = _BASE64.sub(lambda found: MARK if self._is_in_encoded(found[0]) else found[0], text)
        text = _marked(text, _spans(self._pattern, text, _ESCAPE_OR_CHARACTER, _unescaped))
        return _marked(text, _spans(self._pattern, text, _CHARACTER, str))

    def _struck_across(self, items: list[Json]) -> list[Json]:
        """The text may run from one value into the next, as the lines of an address do."""
        texts = [item if type(item) is str else "\0" for item in items]
        joined = "\n".join(texts)
        if len(self._words) < 2 or not self._in_parts.search(plain(joined)):
            return items
        spans = [*_spans(self._in_parts, joined, _CHARACTER, str)]
        struck, at = [], 0
        for item, text in zip(items, texts, strict=True):
            end = at + len(text)
            near = spans[max(bisect(spans, (at,)) - 1, 0) : bisect(spans, (end,))]
            cut = [(max(a, at) - at, min(b, end) - at) for a, b in near if b > at]
            is_shared = any(a < at < b or a < end < b for a, b in near)
            struck.append(_marked(text, cut) if is_shared and text else item)
            at = end + 1
        return struck

    def _is_written_in(self, text: str) -> bool:
        if self._pattern.search(plain(text)):
            return True
        unescaped = _ESCAPE.sub(lambda found: _unescaped(found[0]), text)
        return unescaped != text and bool(self._pattern.search(plain(unescaped)))

    def _is_in_encoded(self, encoded: str) -> bool:
        if len(encoded) <= len(self.plain) or _OUR_ID.fullmatch(encoded):
            return False
        with suppress(binascii.Error):
            unwrapped = re.sub(r"\\++[rn]", "", encoded)
            return bool(self.is_in_file(base64.b64decode(unwrapped + "==")))
        return False

    def _search(self, content: bytes) -> bool | None:
        if self._is_written_in(text := content.decode(errors="replace")):
            return True
        if drawing.is_pdf(content):
            pages = drawing.text_of(content)
            is_read = bool(pages) and all(map(str.strip, pages))
            return self._is_written_in(" ".join(pages)) or (False if is_read else None)
        return None if "\ufffd" in text or "\0" in text else False


def _marked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], MARK]
        position = end
    return "".join([*parts, text[position:]])


def _spans(
    pattern: re.Pattern[str], text: str, unit: re.Pattern[str], read: Callable[[str], str]
) -> Iterator[tuple[int, int]]:
    """Fold the text a unit at a time, to know where each folded character came from."""
    folded: list[str] = []
    starts: list[int] = []
    for found in unit.finditer(text):
        for character in plain(read(found[0])):
            if character != " " or folded[-1:] != [" "]:
                folded.append(character)
                starts.append(found.start())
    starts.append(len(text))
    for found in pattern.finditer("".join(folded)):
        last, beyond = starts[found.end() - 1], found.end()
        while starts[beyond] == last:  # Within a unit that folds to several, such as ß.
            beyond += 1
        yield starts[found.start()], starts[beyond]


def plain(text: str) -> str:
    if not text.isascii():
        text = _UNSEEN.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_ALIKE)
    return re.sub(r"\s{2,}|[^\S ]", " ", text.casefold())


def _unescaped(unit: str) -> str:
    if len(unit) == 1 or unit[0] == "%":
        return unquote(unit)
    if unit[0] == "&":
        return html.unescape(unit)
    return str(json.loads('"' + re.sub(r"\\+", r"\\", unit).replace("\\U", "\\u") + '"'))
