"""The tables. Every change to them goes through `approvals.reviews`."""

from approvals.models.accounts import Preferences, Token
from approvals.models.agents import Agent, Heartbeat
from approvals.models.audit import AuditEvent, UnsealedEvent
from approvals.models.changes import ChangeRequest
from approvals.models.comments import Comment, Mention, Participant, Presence
from approvals.models.decisions import Decision, Revision
from approvals.models.deliveries import Delivery, Endpoint
from approvals.models.deputies import Deputyship
from approvals.models.effects import Effect, RetryVote
from approvals.models.evidence import File, FileContent, KnownValue, Transcript
from approvals.models.history import Checkpoint, Step
from approvals.models.pauses import Pause
from approvals.models.releases import ReleasedStep
from approvals.models.request_keys import RequestKey
from approvals.models.reviews import Review
from approvals.models.rules import RuleChange, StepCall, StoredRule, WatchedCall
from approvals.models.runs import Run
from approvals.models.shared_lists import ListSegment
from approvals.models.signatures import Signature
from approvals.models.slack import SlackAccount, SlackCode, SlackConnection, SlackItem, SlackMessage
from approvals.models.submissions import FormSubmission
from approvals.models.threads import RemoteCall, Thread
from approvals.models.tool_servers import HeldCall, ServerTool, ToolServer
from approvals.models.votes import Confirmation, UsedCode

__all__ = [
    "Agent",
    "AuditEvent",
    "ChangeRequest",
    "Checkpoint",
    "Comment",
    "Confirmation",
    "Decision",
    "Delivery",
    "Deputyship",
    "Effect",
    "Endpoint",
    "File",
    "FileContent",
    "FormSubmission",
    "Heartbeat",
    "HeldCall",
    "KnownValue",
    "ListSegment",
    "Mention",
    "Participant",
    "Pause",
    "Preferences",
    "Presence",
    "ReleasedStep",
    "RemoteCall",
    "RequestKey",
    "RetryVote",
    "Review",
    "Revision",
    "RuleChange",
    "Run",
    "ServerTool",
    "Signature",
    "SlackAccount",
    "SlackCode",
    "SlackConnection",
    "SlackItem",
    "SlackMessage",
    "Step",
    "StepCall",
    "StoredRule",
    "Thread",
    "Token",
    "ToolServer",
    "Transcript",
    "UnsealedEvent",
    "UsedCode",
    "WatchedCall",
]
