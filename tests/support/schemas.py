"""Sayso's columns, indexes, constraints and triggers, without their order or made-up names."""

import re
import sqlite3
from contextlib import closing

import psycopg

_OURS = "LIKE 'approvals%'"
_IN_SQLITE = [
    """SELECT t.name, c.name, lower(c.type), c."notnull", c.pk, c.dflt_value
    FROM sqlite_master t, pragma_table_info(t.name) c""",
    """SELECT t.name, k."from", k."table"
    FROM sqlite_master t, pragma_foreign_key_list(t.name) k""",
    """SELECT t.name, i."unique", i.partial,
        (SELECT group_concat(name) FROM pragma_index_info(i.name))
    FROM sqlite_master t, pragma_index_list(t.name) i""",
]
_IN_POSTGRES = [
    f"""SELECT table_name, column_name, data_type, character_maximum_length, is_nullable
    FROM information_schema.columns WHERE table_name {_OURS} OR table_schema = 'sayso_jobs'""",
    f"""SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid::regclass::text {_OURS}""",
    rf"SELECT regexp_replace(indexdef, 'INDEX \S+', '') FROM pg_indexes WHERE tablename {_OURS}",
    "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal",
    f"SELECT proname, prosrc FROM pg_proc WHERE proname {_OURS}",
]


def of_sqlite(folder):
    with closing(sqlite3.connect(folder / "sayso.sqlite3")) as file:
        tables = f" WHERE t.type = 'table' AND t.name {_OURS}"
        found = {row for query in _IN_SQLITE for row in file.execute(query + tables)}
        for kind, sql in file.execute(f"SELECT type, sql FROM sqlite_master WHERE name {_OURS}"):
            found.update([sql] if kind == "trigger" else re.findall(r'CONSTRAINT "\w+"', sql or ""))
    return found


def of_postgres(url):
    with psycopg.connect(url) as line:
        rows = [str(row) for query in _IN_POSTGRES for row in line.execute(query)]
    # Restored from a dump, a condition has its casts and brackets in other places.
    return {re.sub(r"::(text|character varying)|[\[\]()]", "", row) for row in rows}
