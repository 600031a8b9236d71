"""Sending SQL that is sent again and again, through Django's connection."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from django.db.backends.sqlite3.base import SQLiteCursorWrapper


class _SqliteCursor(SQLiteCursorWrapper):
    convert_query: Any = staticmethod(
        lru_cache(maxsize=512)(partial(SQLiteCursorWrapper.convert_query, None))  # type: ignore[arg-type]
    )


def send(line: Any, sql: str, values: Sequence[object]) -> Any:
    """Run a statement on one of Django's connections, and give the cursor with its result."""
    cursor = cursor_for(line, sql)
    cursor.execute(sql, values)
    return cursor


def cursor_for(line: Any, sql: str) -> Any:
    """Give this statement's own cursor, which keeps its plan and how to convert its values.

    PostgreSQL takes longer to plan one of these than to run it. Django's other queries are still
    planned afresh, because the best plan for a list depends on its values.
    """
    line.close_if_health_check_failed()
    line.ensure_connection()
    kept = vars(line).setdefault("sayso_cursors", {})
    if (cursor := kept.get(sql)) is None or cursor.connection is not line.connection:
        with line.wrap_database_errors:
            cursor = kept[sql] = _new_cursor(line)
    return line.make_debug_cursor(cursor) if line.queries_logged else line.make_cursor(cursor)


def _new_cursor(line: Any) -> Any:
    if line.vendor == "sqlite":
        return line.connection.cursor(factory=_SqliteCursor)
    return line.Database.Cursor(line.connection)  # Django's own kind cannot prepare a statement.
