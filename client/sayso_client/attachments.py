"""A file, as it travels in JSON."""

import base64
import mimetypes

from typing_extensions import TypedDict


class Attachment(TypedDict):
    """A file."""

    filename: str
    mime_type: str
    base64: str


def attachment(content: bytes, filename: str) -> Attachment:
    mime_type = mimetypes.guess_type(filename)[0] or "application/octet-stream"
    encoded = base64.b64encode(content).decode()
    return Attachment(filename=filename, mime_type=mime_type, base64=encoded)
