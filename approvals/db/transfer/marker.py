"""The note in a data folder that its runs now go on in PostgreSQL."""

from approvals.conf import conf
from approvals.db import postgres
from approvals.domain.errors import Refusal

_MOVED = "moved-to-postgresql"


def mark_moved() -> None:
    (conf.DATA_DIR / _MOVED).write_text("`sayso transfer` has copied this installation.\n")


def refuse_if_moved() -> None:
    """One missing setting would otherwise have its queued runs act a second time."""
    if not postgres.is_used() and (marker := conf.DATA_DIR / _MOVED).exists():
        raise Refusal(
            "This installation has moved to PostgreSQL, so set SAYSO_DATABASE_URL, or your own "
            "project's DATABASES. To go back to SQLite, if nothing has run on PostgreSQL, "
            f"delete {marker}."
        )
