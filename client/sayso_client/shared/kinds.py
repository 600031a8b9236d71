"""The kinds of review and of decision."""

import sys
from enum import Enum

from sayso_client.shared.language import gettext_noop

if sys.version_info >= (3, 11):
    from enum import StrEnum
else:

    class StrEnum(str, Enum):
        __str__ = str.__str__


class ReviewKind(StrEnum):
    ACTION = "action"
    QUESTION = "question"
    CHANGE = "change"
    """A change to Sayso's own settings, which waits for a second person."""


class DecisionType(StrEnum):
    APPROVE = gettext_noop("approve")
    EDIT = gettext_noop("edit")
    REJECT = gettext_noop("reject")
    RESPOND = gettext_noop("respond")
    REUSE = gettext_noop("reuse")
    """Go on with a repeated call's first result, or with the answer to a reworded question."""
    SEND_BACK = gettext_noop("send_back")
    """Ask the agent a question, or for a change. Nothing runs."""
