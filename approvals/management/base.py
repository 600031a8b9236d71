"""What Sayso's commands share."""

from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from approvals import postgres
from approvals.domain.errors import Refusal


class SaysoCommand(BaseCommand):
    """Brings the tables up to date first, and shows a refusal without a traceback."""

    needs_data = False
    """Whether it would only seem to succeed on a new installation, as when run from elsewhere."""
    requires_system_checks = []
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
        if not MigrationRecorder(connection).has_table():
            if self.needs_data:
                raise CommandError(
                    f"Sayso has no data in {_where()}. "
                    "Set SAYSO_DATA_DIR and SAYSO_DATABASE_URL as the server has them."
                )
            self.stderr.write(f"Setting up a new installation in {_where()}.", style_func=str)
        call_command("migrate", if_needed=True, verbosity=0)
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None


def _where() -> str:
    kind = "the PostgreSQL database" if postgres.is_used() else "the file"
    return f"{kind} {connection.settings_dict['NAME']}"
