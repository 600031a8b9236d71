"""The audit trail: `events` appends to it, `chain` reads it, and `verification` checks it."""

from approvals.audit.events import about, record

__all__ = ["about", "record"]
