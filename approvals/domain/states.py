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


class Channel(StrEnum):
    """How a change reached Sayso."""

    WEB = "web"
    API = "api"
    COMMAND = "command"
    WORKER = "worker"
