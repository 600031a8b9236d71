"""The tables. Nothing here writes: every change goes through `approvals.services`."""

from approvals.models.agents import Agent, Token
from approvals.models.audit import AuditEvent
from approvals.models.effects import Effect
from approvals.models.request_keys import RequestKey
from approvals.models.reviews import Decision, Review, Revision
from approvals.models.rules import StepCall, StoredRule
from approvals.models.runs import Job, Run

__all__ = [
    "Agent",
    "AuditEvent",
    "Decision",
    "Effect",
    "Job",
    "RequestKey",
    "Review",
    "Revision",
    "Run",
    "StepCall",
    "StoredRule",
    "Token",
]
