"""A tool's result as people should read it, without the words that are meant for the model.

It goes by wording. A `ToolMessage.artifact` would not reach LangChain's own messages, a tool that
is called by hand, or a conversation that is stored already.
"""

import re

from django.utils.translation import gettext as _

from approvals.domain import message_codes
from approvals.domain.evidence.literals import structured
from sayso_client.shared.values import Json

_REJECTIONS = [
    re.compile(
        r"This call to \S+ was rejected\. Do not propose it again\.(?: Reason: (.*))?", re.S
    ),
    re.compile(r"User rejected the tool call for `\S+` with (?:reason: (.*)|id .*)", re.S),
]
_EDITS = [
    re.compile(
        r"A reviewer changed this call before it ran\. What ran: (.*)\nArguments: .*\nResult: "
    ),
    re.compile(r"Note: a human reviewer replaced this tool call().*(?:\n\nTool response:\n|\Z)"),
]
_SENT_BACK = re.compile(
    r"(?:User rejected the tool call for `\S+` with reason: )?"
    r"This call to \S+ has not run\. A reviewer has a request first: (.*)\nAnswer them\..*",
    re.S,
)
_NOT_DONE = re.compile(r"\S+ did nothing\.(?: (.*))?", re.S)


def for_people(content: Json) -> Json:
    return _reworded(content) or structured(content) if isinstance(content, str) else content


def in_state(value: Json) -> Json:
    """A node that calls a tool by hand may store what the tool said, anywhere."""
    if isinstance(value, dict):
        return {
            name: item if name == "messages" else in_state(item) for name, item in value.items()
        }
    if isinstance(value, list):
        return [*map(in_state, value)]
    return _reworded(value) or value if isinstance(value, str) else value


def _reworded(content: str) -> Json:
    if found := _SENT_BACK.fullmatch(content):
        return " ".join([_("It was sent back."), found[1]])
    for pattern in _REJECTIONS:
        if found := pattern.fullmatch(content):
            reason = message_codes.translated(found[1] or "")
            return " ".join([_("It was rejected."), reason]).strip()
    if found := _NOT_DONE.fullmatch(content):
        return " ".join([_("It was not done."), found[1] or ""]).strip()
    for pattern in _EDITS:
        if found := pattern.match(content):
            title, result = found[1], structured(content[found.end() :])
            edited = _("What ran: {title}").format(title=title) if title else _("By a reviewer")
            fields = result if isinstance(result, dict) else {_("Result"): result}
            return {_("Edited"): edited, **fields}
    return None
