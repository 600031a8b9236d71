"""The states of runs, reviews and effects, and the kinds of decision."""

from enum import StrEnum

from sayso_client.shared.kinds import DecisionType as DecisionType
from sayso_client.shared.kinds import ReviewKind as ReviewKind
from sayso_client.shared.language import gettext_noop


class RunStatus(StrEnum):
    QUEUED = gettext_noop("queued")
    RUNNING = gettext_noop("running")
    WAITING = gettext_noop("waiting")
    SUCCEEDED = gettext_noop("succeeded")
    REJECTED = gettext_noop("rejected")
    FAILED = gettext_noop("failed")
    CANCELLED = gettext_noop("cancelled")


BUSY = (RunStatus.QUEUED, RunStatus.RUNNING)
UNFINISHED = (*BUSY, RunStatus.WAITING)


class ReviewStatus(StrEnum):
    PENDING = gettext_noop("pending")
    APPROVED = gettext_noop("approved")
    REJECTED = gettext_noop("rejected")
    ANSWERED = gettext_noop("answered")
    EXPIRED = gettext_noop("expired")
    WITHDRAWN = gettext_noop("withdrawn")


VOTES = (DecisionType.APPROVE, DecisionType.EDIT)
ANSWERS = (DecisionType.RESPOND, DecisionType.REUSE)
"""On a question, these are its votes."""
REFUSALS = (DecisionType.REJECT, DecisionType.SEND_BACK)


class Factor(StrEnum):
    """How someone proves who they are as they approve. Each also passes for those before it."""

    SECOND_FACTOR = "second_factor"
    PASSKEY = "passkey"


def strength(factor: str | None) -> int:
    return [*map(str, Factor)].index(factor) + 1 if factor else 0


class EffectStatus(StrEnum):
    STARTED = gettext_noop("started")
    SUSPENDED = gettext_noop("suspended")
    SUCCEEDED = gettext_noop("succeeded")
    FAILED = gettext_noop("failed")
    UNKNOWN = gettext_noop("unknown")


WITHOUT_OUTCOME = (EffectStatus.STARTED, EffectStatus.UNKNOWN)


class Distance(StrEnum):
    """How far a step is from the answer that released it. docs/questions.md has the table."""

    ASKED = "asked"
    NEXT = "next"
    LATER = "later"


class Resolution(StrEnum):
    """What a person says about an effect whose outcome is unknown."""

    HAPPENED = gettext_noop("happened")
    RETRY = gettext_noop("retry")
    ABANDON = gettext_noop("abandon")


class StepKind(StrEnum):
    """What a rule can be about."""

    TOOL = gettext_noop("tool")
    NODE = gettext_noop("node")
    ACTION = gettext_noop("action")
    """Something that a graph asks about by itself, or that is posted from outside."""
    QUESTION = gettext_noop("question")
    CHANGE = "change"
    """No rule can be about this: see `ReviewKind.CHANGE`."""


class Fate(StrEnum):
    """What became of a call."""

    RAN = "ran"
    """Or is still waiting to."""
    EDITED = "edited"
    REJECTED = "rejected"
    """By a person."""
    DROPPED = "dropped"
    """Denied, expired, withdrawn or answered in its place."""


REFUSED = (Fate.REJECTED, Fate.DROPPED)


class Channel(StrEnum):
    """How a change reached Sayso."""

    WEB = "web"
    API = "api"
    SLACK = "slack"
    COMMAND = "command"
    WORKER = "worker"

    @property
    def public_name(self) -> str:
        """As the API and the register give it. The trail and receipts keep the signed values."""
        return {Channel.WEB: "browser", Channel.API: "token"}.get(self, self.value)


class StreamMode(StrEnum):
    """What can be followed while a run works. All but the last two are LangGraph's names."""

    VALUES = "values"
    UPDATES = "updates"
    MESSAGES = "messages"
    MESSAGES_TUPLE = "messages-tuple"
    CUSTOM = "custom"
    EVENTS = "events"
    SUBGRAPHS = "subgraphs"
    REPLY = "reply"
    """The text that a model is writing, for the run's page."""


class Medium(StrEnum):
    """How a message leaves Sayso."""

    EMAIL = "email"
    CHAT = "chat"
    WEBHOOK = "webhook"


class DeliveryStatus(StrEnum):
    QUEUED = "queued"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    """There was no longer anything to say, or anyone to say it to."""


class Notice(StrEnum):
    """What people are told of."""

    NEW = "new"
    DEADLINE = "deadline"
    ESCALATED = "escalated"
    UNKNOWN = "unknown"
    HANDED = "handed"
    MENTIONED = "mentioned"
    SUSPENDED = "suspended"


class Event(StrEnum):
    """What programs are told of."""

    DECIDED = "review.decided"
    EXPIRED = "review.expired"
    FINISHED = "run.finished"
    HEAD_SIGNED = "audit.head_signed"
