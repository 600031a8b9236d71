"""The states of runs, reviews and effects, and the kinds of decision."""

from enum import StrEnum


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"


BUSY = (RunStatus.QUEUED, RunStatus.RUNNING)
UNFINISHED = (*BUSY, RunStatus.WAITING)


class ReviewKind(StrEnum):
    ACTION = "action"
    QUESTION = "question"


class ReviewStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    ANSWERED = "answered"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


class DecisionType(StrEnum):
    APPROVE = "approve"
    EDIT = "edit"
    REJECT = "reject"
    RESPOND = "respond"


VOTES = (DecisionType.APPROVE, DecisionType.EDIT)


class EffectStatus(StrEnum):
    STARTED = "started"
    SUSPENDED = "suspended"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Resolution(StrEnum):
    """What a person says about an effect whose outcome is unknown."""

    HAPPENED = "happened"
    RETRY = "retry"
    ABANDON = "abandon"


class StepKind(StrEnum):
    """What a rule can be about."""

    TOOL = "tool"
    NODE = "node"
    ACTION = "action"
    """Something that a graph asks about by itself, or that is posted from outside."""
    QUESTION = "question"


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
    COMMAND = "command"
    WORKER = "worker"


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


class Event(StrEnum):
    """What programs are told of."""

    DECIDED = "review.decided"
    EXPIRED = "review.expired"
    FINISHED = "run.finished"
