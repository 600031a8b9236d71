"""Writes whose SQL is built once, for the same reason as `prepared`'s reads."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from approvals import statements

_FEW = 4
"""Up to this many rows go in one statement, which is quicker than setting up a batch."""


class QuickModel(models.Model):
    """Keeps the SQL of `create()` and of `save(update_fields=...)`. Neither sends signals."""

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        line = connections[DEFAULT_DB_ALIAS]
        if names := options.get("update_fields"):
            sql, fields = _update(type(self), tuple(names))
        elif options.get("force_insert"):
            ending = "RETURNING id" if self.pk is None and line.vendor != "sqlite" else ""
            sql, fields = _insert(type(self), self.pk is not None, ending)
        else:
            return super().save(**options)
        cursor = statements.send(line, sql, _values(self, fields, line))
        if self.pk is None:
            self.pk = cursor.lastrowid if line.vendor == "sqlite" else cursor.fetchone()[0]
        self._state.adding, self._state.db = False, DEFAULT_DB_ALIAS
        return None

    @classmethod
    def discard(cls, field: str, value: object) -> None:
        """Delete the rows that have this value. Nothing may refer to them."""
        line, (sql, column) = connections[DEFAULT_DB_ALIAS], _delete(cls, field)
        statements.send(line, sql, [column.get_db_prep_value(value, line)])


def merge(rows: Sequence[models.Model], *, updating: Iterable[str] = ()) -> None:
    """Insert distinct rows of one model. One that is there gets these fields, or is left alone."""
    if not rows:
        return
    line = connections[DEFAULT_DB_ALIAS]
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in updating)
    ending = f"ON CONFLICT (id) DO UPDATE SET {changes}" if changes else "ON CONFLICT DO NOTHING"
    at_once = len(rows) if len(rows) <= _FEW else 1
    sql, fields = _insert(type(rows[0]), rows[0].pk is not None, ending, at_once)
    cursor, values = statements.cursor_for(line, sql), [_values(row, fields, line) for row in rows]
    if at_once == len(rows):
        cursor.execute(sql, list(chain(*values)))
    else:
        cursor.executemany(sql, values)


def _values(row: models.Model, fields: list[Any], line: Any) -> list[Any]:
    return [each.get_db_prep_value(getattr(row, each.attname), line) for each in fields]


@cache
def _update(model: Any, names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields, key = [model._meta.get_field(name) for name in names], model._meta.pk
    changes = ", ".join(f'"{each.column}" = %s' for each in fields)
    sql = f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "{key.column}" = %s'
    return sql, [*fields, key]


@cache
def _insert(model: Any, with_key: bool, ending: str, rows: int = 1) -> tuple[str, list[Any]]:
    fields = [each for each in model._meta.concrete_fields if with_key or not each.primary_key]
    columns = ", ".join(f'"{each.column}"' for each in fields)
    gaps = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * rows)
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES {gaps} {ending}', fields


@cache
def _delete(model: Any, name: str) -> tuple[str, Any]:
    field = model._meta.get_field(name)
    return f'DELETE FROM "{model._meta.db_table}" WHERE "{field.column}" = %s', field
