"""Reading the payload of a bare `interrupt()` as a person would."""

import re

from approvals.domain.summaries import humanize, shorten, summarize
from sayso_client.dialects import elicitations
from sayso_client.shared.values import Json

_PROMPTS = (
    "question",
    "instruction",
    "instructions",
    "prompt",
    "task",
    "message",
    "title",
    "value",
    "pregunta",
    "instrucciones",
    "mensaje",
)
_CONTENT = re.compile(r"(^|_)(content|text|draft|body|summary|output|reply)(_|$)")
_CLOSED = re.compile(
    r"\b(approve|confirm|proceed|continue|ok|okay)\b"
    r"|^(is|are|do|does|did|should|shall|can|may|will|would)\b",
    re.IGNORECASE,
)


def prompt(payload: Json) -> str:
    """Give the words that the agent is asking, if it is clear which they are."""
    if requests := elicitations.requests_in(payload):
        return " ".join(str(each.get("message", "")) for each in requests)
    candidates = [payload.get(key) for key in _PROMPTS] if isinstance(payload, dict) else [payload]
    return next((text for text in candidates if isinstance(text, str) and text.strip()), "")


def title(payload: Json, step: str) -> str:
    if asked := prompt(payload):
        return shorten(asked)
    values = payload.values() if isinstance(payload, dict) else [payload]
    shown = [str(value) for value in values if isinstance(value, str | int | float)]
    if len(shown) > 1:  # They need their names.
        return summarize(step, "", payload, None)
    details = "".join(shown)
    return shorten(f"{humanize(step)}: {details}" if details else humanize(step))


def content(payload: Json) -> str | None:
    """Give the text that the agent seems to want edited, if there is exactly one."""
    fields = payload.items() if isinstance(payload, dict) else ()
    found = [text for key, text in fields if isinstance(text, str) and _CONTENT.search(key)]
    return found[0] if len(found) == 1 else None


def wants_yes_or_no(payload: Json) -> bool:
    return bool(_CLOSED.search(prompt(payload)))
