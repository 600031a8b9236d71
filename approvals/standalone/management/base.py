"""What the commands of Sayso as a server of its own share."""

from typing import Any

from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from approvals.db import postgres
from approvals.domain.errors import Refusal
from approvals.management.base import SaysoCommand
from approvals.standalone.transfer.target import UNFINISHED


class StandaloneCommand(SaysoCommand):
    """Brings the tables up to date first."""

    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        if self.needs_tables(options):
            self._migrate()
        return super().execute(*args, **options)

    def _migrate(self) -> None:
        if self.waits_for_database:
            postgres.wait_until_up(self.stderr.write)
        if postgres.is_used():
            try:
                postgres.require_own_sessions()  # The pool would only time out, and not say why.
            except Refusal as refusal:
                raise CommandError(str(refusal)) from None
            if UNFINISHED in connection.introspection.table_names():
                raise CommandError(
                    f"A transfer into {_where()} has not finished. "
                    "Run `sayso transfer` again, without SAYSO_DATABASE_URL."
                )
        if not MigrationRecorder(connection).has_table():
            if self.needs_data:
                raise CommandError(
                    f"Sayso has no data in {_where()}. "
                    "Set SAYSO_DATA_DIR and SAYSO_DATABASE_URL as the server has them."
                )
            self.warn(f"Setting up a new installation in {_where()}.")
        call_command("migrate", if_needed=True, verbosity=0)


def _where() -> str:
    kind = "the PostgreSQL database" if postgres.is_used() else "the file"
    return f"{kind} {connection.settings_dict['NAME']}"
