"""The tables. Nothing here writes: every change goes through `approvals.services`."""

from approvals.models.accounts import Preferences, Token
from approvals.models.agents import Agent, Heartbeat
from approvals.models.audit import AuditEvent
from approvals.models.deliveries import Delivery, Endpoint
from approvals.models.desk import Comment, Mention, Presence
from approvals.models.effects import Effect
from approvals.models.history import Checkpoint, Step
from approvals.models.request_keys import RequestKey
from approvals.models.reviews import Decision, Review, Revision
from approvals.models.rules import StepCall, StoredRule
from approvals.models.runs import Job, Run

__all__ = [
    "Agent",
    "AuditEvent",
    "Checkpoint",
    "Comment",
    "Decision",
    "Delivery",
    "Effect",
    "Endpoint",
    "Heartbeat",
    "Job",
    "Mention",
    "Preferences",
    "Presence",
    "RequestKey",
    "Review",
    "Revision",
    "Run",
    "Step",
    "StepCall",
    "StoredRule",
    "Token",
]
