"""What agent authors import. It loads no Django, and LangGraph only for `irreversible`."""

from importlib import import_module
from typing import TYPE_CHECKING

from approvals.domain.files import Attachment, attachment
from approvals.domain.money import show as show_money
from approvals.sdk.about import about
from approvals.sdk.asking import Approval
from approvals.sdk.binding import NotDone
from approvals.sdk.client import Client
from approvals.sdk.errors import Expired, NotApproved, Rejected, SaysoError, SentBack, Withdrawn
from approvals.sdk.keys import idempotency_key
from approvals.sdk.money import Money
from approvals.sdk.previews import EmailPreview, PaymentPreview

if TYPE_CHECKING:
    from approvals.sdk.decorator import irreversible
else:

    def __getattr__(name: str) -> object:
        if name != "irreversible":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module("approvals.sdk.decorator").irreversible


__all__ = [
    "Approval",
    "Attachment",
    "Client",
    "EmailPreview",
    "Expired",
    "Money",
    "NotApproved",
    "NotDone",
    "PaymentPreview",
    "Rejected",
    "SaysoError",
    "SentBack",
    "Withdrawn",
    "about",
    "attachment",
    "idempotency_key",
    "irreversible",
    "show_money",
]
