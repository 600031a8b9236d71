import sqlite3
from typing import Any

from django.core.management import CommandError
from django.db import Error, connection, transaction

from approvals.conf import conf
from approvals.db import graph_tables, postgres
from approvals.db.transfer import marker
from approvals.db.transfer.copying import copy_and_check
from approvals.management.base import SaysoCommand
from approvals.reviews.agents.queries import live_workers


class Command(SaysoCommand):
    help = (
        "Copy the checkpoints and the store from the data folder into PostgreSQL. "
        "Run it after dumpdata and loaddata have moved the tables, and before any worker starts."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if not postgres.is_used():
            raise CommandError("Point DATABASES at PostgreSQL first, and run migrate and loaddata.")
        if not (conf.DATA_DIR / graph_tables.CHECKPOINTS).exists():
            raise CommandError(f"There are no checkpoints in {conf.DATA_DIR}. Check DATA_DIR.")
        if live_workers().exists():
            raise CommandError("A worker was alive in the last 15 seconds. Stop it first.")
        try:
            self._copy()
        except (Error, OSError, sqlite3.Error) as error:
            raise CommandError(f"{error}\nNothing was copied.") from None
        marker.mark_moved()
        self.stdout.write("The checkpoints and the store are copied and checked. Start the worker.")

    def _copy(self) -> None:
        from approvals.db.transfer import graph_data  # Needs the extra.
        from approvals.hosting.storage import open_storage  # LangGraph is slow to load.

        with open_storage():  # It makes the tables.
            tables = graph_data.tables(conf.DATA_DIR)
        with transaction.atomic(), connection.cursor() as cursor, connection.wrap_database_errors:
            for name in (connection.ops.quote_name(table.name) for table in tables):
                cursor.execute(f"LOCK TABLE {name} IN EXCLUSIVE MODE")
                cursor.execute(f"SELECT 1 FROM {name} LIMIT 1")
                if cursor.fetchone():
                    raise CommandError(f"The table {name} is not empty, so nothing was copied.")
            copy_and_check(connection, tables, self.stdout.write)
