"""What Sayso's commands share."""

from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError

from approvals.domain.errors import Refusal


class SaysoCommand(BaseCommand):
    """Brings the tables up to date first, and shows a refusal without a traceback."""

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
        try:
            call_command("migrate", if_needed=True, verbosity=0)
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        except DatabaseError as error:
            raise CommandError(f"The database cannot be used: {error}") from None
