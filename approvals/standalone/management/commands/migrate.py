from typing import Any

from django.core.management import CommandParser, call_command
from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from approvals.conf import conf
from approvals.db import locks, postgres


class Command(migrate.Command):
    help = "Create or upgrade every table: Django's, the checkpoints and the store."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--if-needed", action="store_true", help="Do nothing unless a migration is pending."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        # Every command migrates by itself, and two may start at once.
        lock = FileLock(conf.DATA_DIR / "migrate.lock")
        with locks.migrating() if postgres.is_used() else lock:
            if options["if_needed"] and not _pending():
                return
            super().handle(*args, **options)
            call_command("createcachetable", verbosity=0)
        if not options["if_needed"]:
            # Imported late, as LangGraph is slow to load. The server sets these up itself.
            from approvals.hosting.storage import open_storage

            with open_storage():
                pass


def _pending() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
