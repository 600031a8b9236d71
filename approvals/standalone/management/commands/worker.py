from typing import Any

from django.core.management import CommandError

from approvals.db import postgres
from approvals.management.subcommands import worker
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, worker.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if not postgres.is_used():
            raise CommandError(
                "A worker of its own needs SAYSO_DATABASE_URL to point at PostgreSQL. On SQLite "
                "two processes could advance the same run, so `sayso serve` does it all."
            )
        super().handle(*args, **options)
