"""The SQLite installation, held still, and its Django tables."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, models
from django.db.backends.base.base import BaseDatabaseWrapper

from approvals.conf import conf
from approvals.db import locks, postgres
from approvals.db.transfer.tables import Row, Table
from approvals.domain.errors import Refusal
from approvals.models import AuditEvent
from approvals.models.fields import ExactJSONField

_MADE_AFRESH = {"django_migrations", "sayso_cache"}
_ROWS_AT_ONCE = 20
"""One row can hold megabytes."""


@contextmanager
def frozen() -> Iterator[None]:
    """Keep servers and writers out, and point Django at an upgraded snapshot of the tables.

    The original is not upgraded, so the release that wrote it can still serve it after a failure.
    """
    if postgres.is_used():
        raise Refusal(
            "This installation is on PostgreSQL already. "
            "To copy one that is on SQLite, run this without SAYSO_DATABASE_URL."
        )
    original = Path(connection.settings_dict["NAME"])
    no_data = Refusal(f"Sayso has no data in {original}. Set SAYSO_DATA_DIR as the server has it.")
    if not original.exists():
        raise no_data
    with ExitStack() as stack:
        stack.enter_context(locks.sole_worker())
        writer, reader = (
            stack.enter_context(closing(sqlite3.connect(original, timeout=30))) for _ in range(2)
        )
        writer.execute("BEGIN IMMEDIATE")
        snapshot = conf.DATA_DIR / "transfer-snapshot"
        _remove(snapshot)  # A transfer that was killed leaves its own behind.
        stack.callback(_remove, snapshot)
        with closing(sqlite3.connect(snapshot)) as copy:
            reader.backup(copy)
        connection.close()
        connection.settings_dict["NAME"] = str(snapshot)
        stack.callback(connection.close)
        call_command("migrate", if_needed=True, verbosity=0)
        if not (AuditEvent.objects.exists() or User.objects.exists()):
            raise no_data
        yield


def tables(target: BaseDatabaseWrapper) -> Iterator[Table]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, seq FROM sqlite_sequence")
        last_ids = dict(cursor.fetchall())
    for name, model in _models().items():
        fields = [field for field in model._meta.local_concrete_fields if not field.generated]
        counter, last_id = model._meta.auto_field, last_ids.get(name)
        yield Table(
            name,
            [str(field.column) for field in fields],
            _rows(model, fields, target),
            (str(counter.column), last_id) if counter and last_id else None,
        )


def unknown_tables() -> list[str]:
    return sorted({*connection.introspection.table_names()} - _models().keys() - _MADE_AFRESH)


def _models() -> dict[str, type[models.Model]]:
    present = connection.introspection.table_names()
    return {
        model._meta.db_table: model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy and model._meta.db_table in present
    }


def _rows(
    model: type[models.Model], fields: list[Any], target: BaseDatabaseWrapper
) -> Iterator[Row]:
    # Taken as text, because decoding it would make NULL and `null` the same.
    fields_as = {
        field.attname: models.TextField() if isinstance(field, ExactJSONField) else field
        for field in fields
    }
    columns = [models.ExpressionWrapper(models.F(name), kind) for name, kind in fields_as.items()]
    for row in model._base_manager.order_by().values_list(*columns).iterator(_ROWS_AT_ONCE):
        yield [
            field.get_db_prep_save(value, target)
            for field, value in zip(fields_as.values(), row, strict=True)
        ]


def _remove(snapshot: Path) -> None:
    for path in snapshot.parent.glob(f"{snapshot.name}*"):
        path.unlink()
