"""Sent once the change has committed, in the process that made it. docs/django.md has more."""

from django.dispatch import Signal

review_opened = Signal()
"""With `review`. It has begun to wait for a person, or waits again."""

review_decided = Signal()
"""With `review`. It was approved, rejected or answered, or it expired."""

run_finished = Signal()
"""With `run`. It succeeded, failed, was rejected or was cancelled."""
