from contextlib import ExitStack
from typing import Any

from django.core.management import CommandParser

from approvals import server
from approvals.management import projects
from approvals.management.base import SaysoCommand
from approvals.queries.actors import nobody_can_sign_in


class Command(SaysoCommand):
    help = "Serve the dashboard and the API, and run the agents of a langgraph.json."

    def add_arguments(self, parser: CommandParser) -> None:
        projects.add_config_option(parser)
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--no-worker", action="store_true", help="Take runs and decisions, but run no agent."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        project = projects.find_project(options["config"])
        with server.listening(options["host"], options["port"]) as listener, ExitStack() as worker:
            if not options["no_worker"]:
                worker.enter_context(projects.hosting_aloud(self, project))
            if nobody_can_sign_in():
                self.stdout.write(
                    "Nobody can sign in yet. Create an admin: sayso adduser NAME --admin"
                )
            self.stdout.write(f"Sayso is at {server.address(listener)}")
            self.stdout.flush()
            server.serve_until_signalled(listener)
        server.exit_soon()
