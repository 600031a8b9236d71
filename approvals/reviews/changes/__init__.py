"""Changes to Sayso's own settings. One that could loosen anything waits for a second person."""

from approvals.reviews.changes.requests import decide, submit

__all__ = ["decide", "submit"]
