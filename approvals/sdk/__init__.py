"""What agent authors import. It loads no Django, and LangGraph only for `irreversible`."""

from importlib import import_module
from typing import TYPE_CHECKING

from approvals.sdk.about import about
from approvals.sdk.step import EmailPreview, PaymentPreview
from sayso_client import (
    Approval,
    Attachment,
    Client,
    Expired,
    Money,
    NotApproved,
    NotDone,
    Rejected,
    SaysoError,
    SentBack,
    Withdrawn,
    attachment,
    idempotency_key,
    show_money,
)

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
