"""What agent authors import. It needs LangGraph, and neither Django nor a running Sayso."""

from approvals.domain.money import show as show_money
from approvals.sdk.about import about
from approvals.sdk.asking import Approval
from approvals.sdk.client import Client
from approvals.sdk.decorator import irreversible
from approvals.sdk.errors import Expired, NotApproved, Rejected, SaysoError, Withdrawn
from approvals.sdk.host import NotDone, idempotency_key
from approvals.sdk.money import Money
from approvals.sdk.previews import EmailPreview, PaymentPreview

__all__ = [
    "Approval",
    "Client",
    "EmailPreview",
    "Expired",
    "Money",
    "NotApproved",
    "NotDone",
    "PaymentPreview",
    "Rejected",
    "SaysoError",
    "Withdrawn",
    "about",
    "idempotency_key",
    "irreversible",
    "show_money",
]
