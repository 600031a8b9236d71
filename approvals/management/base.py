"""What Sayso's commands share."""

from typing import Any

from django.core.management import BaseCommand, CommandError

from approvals.domain.errors import Refusal


class SaysoCommand(BaseCommand):
    """Shows a refusal without a traceback."""

    requires_system_checks = []
    needs_data = False
    """Whether it would only seem to succeed on a new installation, as when run from elsewhere."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
