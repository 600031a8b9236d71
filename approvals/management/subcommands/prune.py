from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from approvals.management.base import SaysoCommand
from approvals.policy import durations
from approvals.reviews.runs import retention


class Command(SaysoCommand):
    help = (
        "Delete the checkpoints and timelines of runs that ended long ago, and old delivery logs. "
        "Reviews, effects and the audit trail stay."
    )
    needs_data = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--older-than", metavar="TIME", required=True, help="Such as 90d.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            before = timezone.now() - durations.parse(options["older_than"].strip())
        except ValueError as error:
            raise CommandError(str(error)) from None
        from approvals.hosting.storage import open_storage  # LangGraph is slow to load.

        with open_storage() as storage:
            count = retention.prune(before=before, delete_thread=storage.saver.delete_thread)
        self.stdout.write(f"Pruned {count} thread{'s' * (count != 1)}.")
