"""Ask a Sayso server for a person's approval, from any Python program."""

from sayso_client.asking import Approval
from sayso_client.attachments import Attachment, attachment
from sayso_client.client import Client
from sayso_client.errors import (
    Expired,
    NotApproved,
    NotDone,
    Rejected,
    SaysoError,
    SentBack,
    Withdrawn,
)
from sayso_client.keys import idempotency_key
from sayso_client.shared.money import Money
from sayso_client.shared.money import show as show_money

__all__ = [
    "Approval",
    "Attachment",
    "Client",
    "Expired",
    "Money",
    "NotApproved",
    "NotDone",
    "Rejected",
    "SaysoError",
    "SentBack",
    "Withdrawn",
    "attachment",
    "idempotency_key",
    "show_money",
]
