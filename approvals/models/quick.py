"""Writes whose SQL is built once, for the same reason as `prepared`'s reads."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Self

from django.db import DEFAULT_DB_ALIAS, connections, models


class QuickModel(models.Model):
    """Keeps the SQL of `create()` and of `save(update_fields=...)`. Neither sends signals."""

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        line = connections[DEFAULT_DB_ALIAS]
        if names := options.get("update_fields"):
            sql, fields = _update(type(self), tuple(names))
        elif options.get("force_insert"):
            sql, fields = _insert(type(self), with_key=self.pk is not None)
            sql += " RETURNING id" * (self.pk is None and line.vendor != "sqlite")
        else:
            return super().save(**options)
        with line.cursor() as cursor:
            cursor.execute(sql, self._values(fields, line))
            if self.pk is None:
                self.pk = cursor.lastrowid if line.vendor == "sqlite" else cursor.fetchone()[0]
        self._state.adding, self._state.db = False, DEFAULT_DB_ALIAS
        return None

    @classmethod
    def merge(cls, rows: Sequence[Self], *, updating: Iterable[str] = ()) -> None:
        """Insert rows. One that is already there gets these fields, or else is left alone."""
        if rows:
            line = connections[DEFAULT_DB_ALIAS]
            sql, fields = _insert(cls, with_key=rows[0].pk is not None)
            changes = ", ".join(f'"{name}" = excluded."{name}"' for name in updating)
            sql += (
                f" ON CONFLICT (id) DO UPDATE SET {changes}"
                if changes
                else " ON CONFLICT DO NOTHING"
            )
            with line.cursor() as cursor:
                cursor.executemany(sql, [row._values(fields, line) for row in rows])

    @classmethod
    def discard(cls, ids: Iterable[int]) -> None:
        """Delete rows that nothing refers to."""
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            for pk in ids:
                cursor.execute(f'DELETE FROM "{cls._meta.db_table}" WHERE id = %s', [pk])

    def _values(self, fields: list[Any], line: Any) -> list[Any]:
        return [each.get_db_prep_save(getattr(self, each.attname), line) for each in fields]


@cache
def _update(model: Any, names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields, key = [model._meta.get_field(name) for name in names], model._meta.pk
    changes = ", ".join(f'"{each.column}" = %s' for each in fields)
    return f'UPDATE "{model._meta.db_table}" SET {changes} WHERE "{key.column}" = %s', [
        *fields,
        key,
    ]


@cache
def _insert(model: Any, *, with_key: bool) -> tuple[str, list[Any]]:
    fields = [each for each in model._meta.concrete_fields if with_key or not each.primary_key]
    columns, gaps = (
        ", ".join(f'"{each.column}"' for each in fields),
        ", ".join(["%s"] * len(fields)),
    )
    return f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({gaps})', fields
