"""Recognising the files that travel inside JSON as base64."""

import base64
import binascii
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from approvals.domain.drawing import is_pdf
from sayso_client.shared.values import Json, JsonObject

MAX_BYTES = 20 * 1024 * 1024
MAX_BYTES_IN_A_REQUEST = 2 * MAX_BYTES
"""As base64, beyond the limit on all else. It leaves room to say that a file is too large."""
REFERENCE = "sayso_file"
"""The key of what stands for a file in a stored conversation."""

_DATA_URL = re.compile(r"data:(?P<type>[\w.+/-]*)(?:;[\w=.-]+)*?;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]+={0,2}\s*")
_BASE64_START = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,19}")
"""As far as the first line break of a file that has them."""
_OPENINGS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "UklGR": "image/webp",
    "UEsDB": "application/zip",
}
_DATA_KEYS = ("base64", "data", "file_data", "content", "content_base64", "url", "image_url")
_TYPE_KEYS = ("mime_type", "mimeType", "media_type", "content_type")
_NAME_KEYS = ("filename", "file_name", "name", "title")
_WRAPPERS = ("file", "image_url", "source")
_BOOKKEEPING = {"type", "source_type", "id", "detail", "extras", "metadata"}
_BOOKKEEPING |= {*_TYPE_KEYS, *_NAME_KEYS}
_SHORTEST, _SNIFFED = 64, 10_000
_KINDS = ("file", "image", "image_url", "document", "base64", "input_file", "input_image")


@dataclass(frozen=True)
class Inline:
    encoded: str
    name: str
    media_type: str
    """As it is claimed. It decides nothing but a label."""
    rest: JsonObject = field(default_factory=dict)
    """Whatever else the object around it says."""

    @property
    def size(self) -> int:
        return len(self.encoded.rstrip("=\r\n")) * 3 // 4

    @cached_property
    def content(self) -> bytes | None:
        """None if it is too large, or its base64 is damaged."""
        try:
            is_whole = self.size <= MAX_BYTES * 1.03 and _BASE64.fullmatch(self.encoded)
            content = base64.b64decode(self.encoded + "==") if is_whole else None
        except binascii.Error:
            return None
        return content if content is not None and len(content) <= MAX_BYTES else None

    @cached_property
    def digest(self) -> str:
        content = self.encoded.encode() if self.content is None else self.content
        return hashlib.sha256(content).hexdigest()

    @property
    def label(self) -> JsonObject:
        return {"name": self.name, "media_type": self.media_type, "size": self.size}

    def reference(self) -> JsonObject:
        size = self.size if self.content is None else len(self.content)
        return {REFERENCE: self.digest, **self.label, "size": size}


def inline(value: Json, schema: JsonObject | None = None) -> Inline | None:
    """Give the file that this value is. An object that holds anything more is not one."""
    if isinstance(value, str):
        return _of_text(value, {}, is_declared=takes_a_file(schema or {}))
    if not isinstance(value, dict):
        return None
    wrapper = next((name for name in _WRAPPERS if isinstance(value.get(name), dict)), None)
    flat = {name: item for name, item in value.items() if name != wrapper}
    if wrapper:
        flat |= value[wrapper]
    rest = flat.keys() - _BOOKKEEPING
    key = rest.pop() if len(rest) == 1 else None
    if key not in _DATA_KEYS or not isinstance(flat[key], str):
        return None
    is_declared = "base64" in (key, flat.get("type"), flat.get("source_type"))
    is_declared |= key == "content_base64" or (key == "data" and "mimeType" in flat)
    return _of_text(flat[key], flat, is_declared=is_declared)


def reference_to(value: Json, schema: JsonObject | None = None) -> JsonObject | None:
    """Say what file this value is or stands for, without decoding it."""
    if isinstance(value, dict) and value.keys() == {REFERENCE, "name", "media_type", "size"}:
        is_digest = re.fullmatch(r"[0-9a-f]{64}", str(value[REFERENCE]))
        return value if is_digest and type(value["size"]) is int else None
    found = inline(value, schema)
    # A few words that are no base64 are better read than hidden.
    if found is None or (len(found.encoded) < _SNIFFED and not _BASE64.fullmatch(found.encoded)):
        return None
    return found.label | ({"rest": found.rest} if found.rest else {})


def takes_a_file(schema: JsonObject) -> bool:
    is_encoded = schema.get("contentEncoding") == "base64"
    return is_encoded or schema.get("format") in ("binary", "byte", "base64", "data-url")


def found_in(value: Json) -> list[Inline]:
    found: list[Inline] = []
    replaced(value, found.append)
    return found


def replaced(
    value: Json, stand_in: Callable[[Inline], Json], schema: JsonObject | None = None
) -> Json:
    if isinstance(value, str) and len(value) < _SHORTEST and not schema:
        return value
    if found := inline(value, schema):
        return stand_in(found)
    if isinstance(value, dict):
        return {name: replaced(item, stand_in) for name, item in value.items()}
    return [replaced(item, stand_in) for item in value] if isinstance(value, list) else value


def _of_text(text: str, beside: JsonObject, *, is_declared: bool) -> Inline | None:
    media_type = next((str(beside[key]) for key in _TYPE_KEYS if beside.get(key)), "")
    if found := _DATA_URL.match(text):
        text, media_type, is_declared = text[found.end() :], found["type"], True
    sniffed = _sniffed(text)
    # Prose is never taken for a file, or an agent could hide its words as one.
    is_sniffed = sniffed and len(text) >= _SHORTEST
    is_file = (is_declared and text) or (is_sniffed and _BASE64.fullmatch(text[:_SNIFFED]))
    if not is_file or " " in text.strip():
        return None
    more = [beside.get(key) for key in ("extras", "metadata")]
    holders = [beside, *(each for each in more if isinstance(each, dict))]
    name = next((str(each[key]) for each in holders for key in _NAME_KEYS if each.get(key)), "")
    told = (name, media_type, *_KINDS)
    rest = {k: v for k, v in beside.items() if k in _BOOKKEEPING and v and v not in told}
    return Inline(text, name, media_type or sniffed, rest)


def _sniffed(encoded: str) -> str:
    if (start := _BASE64_START.match(encoded)) and is_pdf(base64.b64decode(start[0])):
        return "application/pdf"
    return next((kind for opening, kind in _OPENINGS.items() if encoded.startswith(opening)), "")
