"""Filling PostgreSQL's tables, and checking that they hold what was sent."""

import json
from collections.abc import Callable, Sequence

from django.db import Error
from django.db.backends.base.base import BaseDatabaseWrapper

from approvals.db.transfer.tables import Checksum, Table
from approvals.domain.errors import Refusal

_ROWS_PER_REPORT = 50_000
_ROWS_AT_ONCE = 20

Report = Callable[[str], None]


def copy_and_check(target: BaseDatabaseWrapper, tables: Sequence[Table], report: Report) -> None:
    """Call it in a transaction. The tables must be empty."""
    target.connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    target.connection.execute("SET LOCAL statement_timeout = 0")
    sent = [_copy(target, table, report) for table in tables]
    report("Checking the copy.")
    for table, checksum in zip(tables, sent, strict=True):
        if _checksum(target, table) != checksum:
            raise Refusal(f"The copy of {table.name} differs from the original.")


def _copy(target: BaseDatabaseWrapper, table: Table, report: Report) -> Checksum:
    name, columns = _quoted(target, table)
    checksum = Checksum()
    try:
        with target.wrap_database_errors, target.connection.cursor() as cursor:
            with cursor.copy(f"COPY {name} ({columns}) FROM STDIN") as copy:
                for row in table.rows:
                    copy.write_row(row)
                    checksum.add(row)
                    if checksum.count % _ROWS_PER_REPORT == 0:
                        report(f"  {table.name}: {checksum.count:,} so far")
            if table.last_id:
                query = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
                cursor.execute(query, [name, *table.last_id])
    except (Error, ValueError) as error:
        raise Refusal(f"The table {table.name} could not be copied: {error}") from None
    report(f"  {table.name}: {checksum.count:,}")
    return checksum


def _checksum(target: BaseDatabaseWrapper, table: Table) -> Checksum:
    from psycopg.types.json import set_json_loads  # An extra.

    name, columns = _quoted(target, table)
    checksum = Checksum()
    with target.connection.cursor("transfer") as cursor:
        set_json_loads(json.loads, cursor)  # Django's connection leaves JSON as text.
        cursor.itersize = _ROWS_AT_ONCE
        for row in cursor.execute(f"SELECT {columns} FROM {name}"):
            checksum.add(row)
    return checksum


def _quoted(target: BaseDatabaseWrapper, table: Table) -> tuple[str, str]:
    return target.ops.quote_name(table.name), ", ".join(map(target.ops.quote_name, table.columns))
