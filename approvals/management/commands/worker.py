from typing import Any

from django.core.management import CommandError, CommandParser

from approvals import postgres, server
from approvals.management import projects
from approvals.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Run the agents of a langgraph.json, beside any number of other servers and workers."

    def add_arguments(self, parser: CommandParser) -> None:
        projects.add_config_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if not postgres.is_used():
            raise CommandError(
                "A worker of its own needs SAYSO_DATABASE_URL to point at PostgreSQL. On SQLite "
                "two processes could advance the same run, so `sayso serve` does it all."
            )
        with projects.hosting_aloud(self, projects.find_project(options["config"])):
            self.stdout.write("The worker is ready.")
            self.stdout.flush()
            server.work_until_signalled()
        server.exit_soon()
