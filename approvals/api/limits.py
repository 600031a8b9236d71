"""How large a request may be. Files have an allowance of their own."""

import re

from django.core.exceptions import RequestDataTooBig

from approvals.conf import conf
from approvals.domain import files
from sayso_client.shared import values

_TAKES_FILES = re.compile(
    r"/api/v1/(runs|reviews(/[^/]+/decisions)?)\Z|\A/start/|/follow-up/\Z"
    r"|/langgraph(/threads/[^/]+)?/runs(/wait|/stream)?\Z"
)


def most_bytes_at(path: str) -> int:
    return conf.MAX_BODY_BYTES + files.MAX_BYTES_IN_A_REQUEST * bool(_TAKES_FILES.search(path))


def loads(body: str | bytes) -> values.Json:
    if len(body) <= conf.MAX_BODY_BYTES:
        return values.loads(body)
    too_big = RequestDataTooBig(too_large())
    # Before parsing, since base64 is long runs of letters, and what is costly to parse is not.
    marks = (b",", b"[", b"{") if isinstance(body, bytes) else ",[{"
    if sum(map(body.count, marks)) > conf.MAX_BODY_BYTES // 2:  # type: ignore[arg-type]
        raise too_big
    try:
        value = values.loads(body)
    except ValueError:
        raise too_big from None  # No file can be found in it, so nothing excuses its size.
    if len(values.dumps(files.replaced(value, lambda file: file.name))) > conf.MAX_BODY_BYTES:
        raise too_big
    return value


def too_large() -> str:
    return (
        f"A request's body may have at most {conf.MAX_BODY_BYTES:,} bytes. "
        f"Files in a run or a review may add {files.MAX_BYTES_IN_A_REQUEST:,}, at 20 MB each."
    )
