"""One thing that an agent has read, and how a value is looked for in it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cached_property, lru_cache
from typing import Literal

from approvals.domain.evidence.leaves import fold, normal
from approvals.domain.evidence.literals import structured
from sayso_client.shared.values import Json, dumps

Passage = list[str]
"""What comes before, the value as it was written, and what comes after."""

_AROUND = 140
_JOINER = r"[-.@+]"
_NUMBER = re.compile(r"(?<![\w.,/:-])\d+(?:[.,' ]\d{3})*(?:[.,]\d{1,3})?(?![\w/:]|[-.,]\d)")
_PROSE = re.compile(r"(^|_)(body|subject|snippet|comment|note|memo)s?$", re.IGNORECASE)
# Chinese, Japanese, Korean and Thai are written right up against an id or an address.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_SEPARATORS = re.compile(r"[\s().-]")
_PUNCTUATION = str.maketrans("", "", "().-,'")


@dataclass(frozen=True, eq=False)
class Source:
    by: Literal["tool", "node", "person", "input", "system", "model"]
    """`node` is one that is declared a source. `model` vouches for nothing: it is what a model
    wrote, or any other node, which may have asked one."""
    given: Json
    name: str = ""
    args: Json = None
    """What a tool was called with."""
    failed: bool = False

    @cached_property
    def content(self) -> Json:
        is_text = self.by == "tool" and isinstance(self.given, str)
        return structured(self.given) if is_text else self.given

    @cached_property
    def _packed(self) -> str:
        """For a quick first look, which rules out most sources without parsing them."""
        is_plain = isinstance(self.given, str) and "\\" not in self.given
        return _pack(fold(self.given if is_plain else " ".join(text for _, text in self._texts)))

    @cached_property
    def _texts(self) -> list[tuple[str, str]]:
        return list(_texts_in(self.content))

    @cached_property
    def fields(self) -> dict[str, tuple[str, str]]:
        """Each whole value and key in normal form, with its field's name and as it was written."""
        return {normal(text): (name, text) for name, text in reversed(self._texts)}

    @cached_property
    def is_error(self) -> bool:
        """Many tools return their errors, and do not raise them."""
        said = self.content if self.by == "tool" and isinstance(self.content, dict) else {}
        return self.failed or bool(said.get("error") or said.get("errors"))

    @property
    def is_mail(self) -> bool:
        return self.by in ("tool", "node") and "subject" in self.fields

    @cached_property
    def _call(self) -> "Source":
        return Source("input", self.args)

    def may_hold(self, needle: str) -> bool:
        return _pack(needle) in self._packed

    def echoes(self, needle: str) -> bool:
        may_echo = self.args is not None and self._call.may_hold(needle)
        return may_echo and bool(self._call.passage(needle))

    def field(self, needle: str) -> Passage | None:
        name, text = self.fields.get(needle, ("", ""))
        if not text or _PROSE.search(name):
            return None
        return [f"{name}: " if name else "", _cut(text), ""]

    def passage(self, needle: str) -> Passage | None:
        for _, text in self._texts:
            if len(text) >= len(needle):
                text = unicodedata.normalize("NFKC", text)
                is_unspaced = needle.isascii() and bool(_IS_UNSPACED.search(text))
                if found := _pattern(needle, is_unspaced).search(text):
                    return _around(found)
        return None

    def amount(self, wanted: set[Decimal]) -> Passage | None:
        """Find a number however it is written, as in "€1.290,00"."""
        for _, text in self._texts:
            for found in _NUMBER.finditer(text):
                if wanted.intersection(_readings(found[0])):
                    return _around(found)
        return None


def _pack(text: str) -> str:
    return "".join(text.split()).translate(_PUNCTUATION)


def _texts_in(content: Json) -> Iterator[tuple[str, str]]:
    waiting = [("", content)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            yield from ((name, key) for key in value)
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((name, item) for item in reversed(value))
        elif isinstance(value, str):
            yield name, value
        elif value is not None:
            yield name, normal(value) if type(value) is float else dumps(value)


@lru_cache(maxsize=1024)
def _pattern(needle: str, is_unspaced: bool) -> re.Pattern[str]:
    """It never matches inside a longer token. An account or a phone number may be spaced."""
    packed = _SEPARATORS.sub("", needle)
    if is_spaced := bool(re.fullmatch(r"[a-z]{2}\d\d[a-z\d]{11,30}|\+?\d{8,}", packed)):
        body = r"[ ().-]{0,2}".join(map(re.escape, packed))
    else:
        body = r"\s+".join(re.escape(word).replace("ss", "(?:ss|ß)") for word in needle.split())
    goes_on = r"| \d{1,4}(?![\w.,]?\d)" * (is_spaced and len(packed) % 4 == 0)
    goes_on += r"|[/?#]\w" * ("/" in needle)
    w = rf"[^\W{_UNSPACED}]" if is_unspaced else r"\w"  # The first takes 10 ms to compile.
    return re.compile(rf"(?<!{w})(?<!{w}{_JOINER}){body}(?!{w}|{_JOINER}{w}{goes_on})", re.I)


def _readings(number: str) -> Iterator[Decimal]:
    for thousands, point in (",.", ".,"):
        with suppress(InvalidOperation):
            if not re.search(rf"[{thousands}](?!\d{{3}})", number):
                yield Decimal(re.sub(f"[' {thousands}]", "", number).replace(point, "."))


def _around(found: re.Match[str]) -> Passage:
    text, start, end = found.string, *found.span()
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
    if start > _AROUND:
        before = "…" + re.sub(r"^\S*\s+", "", before)
    if len(text) - end > _AROUND:
        after = re.sub(r"\s+\S*\Z", "", after) + "…"
    return [before, _cut(found[0]), after]


def _cut(text: str) -> str:
    """An erasure knows a cut by its ellipsis."""
    return text[: 2 * _AROUND] + "…" * (len(text) > 2 * _AROUND)
