"""What agent authors import. It needs LangGraph, and neither Django nor a running Sayso."""

from approvals.domain.money import show as show_money
from approvals.sdk.about import about
from approvals.sdk.decorator import irreversible
from approvals.sdk.host import NotDone, idempotency_key
from approvals.sdk.money import Money

__all__ = ["Money", "NotDone", "about", "idempotency_key", "irreversible", "show_money"]
