"""The PostgreSQL database: reaching it, giving it tables, and filling them."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.utils import ConnectionHandler

from approvals.audit import verification
from approvals.conf import conf
from approvals.db.transfer.copying import Report, copy_and_check
from approvals.db.transfer.tables import Table
from approvals.domain.errors import Refusal
from approvals.standalone import environment

UNFINISHED = "sayso_unfinished_transfer"
"""A table that is there from before the first migration until the copy commits."""


@contextmanager
def connected(url: str) -> Iterator[BaseDatabaseWrapper]:
    if not url.lower().startswith(("postgres://", "postgresql://")):
        raise Refusal("The URL must look like postgres://USER:PASSWORD@HOST/DATABASE")
    os.environ["SAYSO_DATABASE_URL"] = url  # For `prepare` too.
    try:
        settings = environment.database(conf.DATA_DIR)
        settings["OPTIONS"].pop("pool", None)  # It would only time out, and not say why.
        target = ConnectionHandler({DEFAULT_DB_ALIAS: settings})[DEFAULT_DB_ALIAS]
        target.ensure_connection()
    except ValueError:  # Its message may quote the password.
        raise Refusal("The URL cannot be read. Check its host and its port.") from None
    except ImproperlyConfigured as error:
        raise Refusal(str(error).replace("SAYSO_DATABASE_URL", "URL")) from None
    except Error as error:
        raise Refusal(f"PostgreSQL cannot be reached: {error}") from None
    with closing(target):
        yield target


def claim(target: BaseDatabaseWrapper) -> None:
    """Mark an empty database, so that no server starts on it and another try may use it."""
    present = target.introspection.table_names(include_views=True)
    if present and UNFINISHED not in present:
        raise Refusal(
            f"The database {target.settings_dict['NAME']} is not empty: it has the table "
            f"{present[0]}. Create a new one, and start nothing on it before the transfer."
        )
    with target.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {UNFINISHED} ()")


def prepare() -> None:
    """Migrate in a process of its own, which has the settings that a server will have."""
    command = [sys.executable, "-P", "-m", "django", "migrate", "--verbosity=0"]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        reason = finished.stderr.strip().rpartition("\n\n")[2].splitlines()[-3:]
        raise Refusal("\n".join(["The tables could not be made:", *reason]))


def fill(target: BaseDatabaseWrapper, tables: Sequence[Table], head: str, report: Report) -> None:
    """Copy and check everything in one transaction. `head` is the audit trail's last hash."""
    database, quote = target.connection, target.ops.quote_name
    names = ", ".join(quote(table.name) for table in tables)
    with target.wrap_database_errors, database.transaction():
        # First, so that of two transfers at once the second fails before it changes anything.
        database.execute(f"DROP TABLE {UNFINISHED}")
        database.execute(f"TRUNCATE {names}")  # Migrations add permissions, under other ids.
        copy_and_check(target, tables, report)
        with _as_default(target):
            verification.verify(earlier_head=head)
        database.execute(f"ANALYZE {names}")


@contextmanager
def _as_default(target: Any) -> Iterator[None]:
    source, connections[DEFAULT_DB_ALIAS] = connections[DEFAULT_DB_ALIAS], target
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = source
