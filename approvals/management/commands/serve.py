from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from approvals import server
from approvals.management.base import SaysoCommand
from approvals.queries.actors import nobody_can_sign_in
from approvals.queries.rule_checks import orphans
from approvals.runtime.project import Project, read_project
from approvals.worker.pool import hosting

DEFAULT_CONFIG = Path("langgraph.json")


class Command(SaysoCommand):
    help = "Serve the dashboard and the API, and run the agents of a langgraph.json."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--config", type=Path, metavar="FILE", help="Default: ./langgraph.json, if it exists."
        )
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--no-worker", action="store_true", help="Take runs and decisions, but run no agent."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        project = _project(options["config"])
        for warning in project.warnings:
            self.stderr.write(warning, style_func=str)
        with server.listening(options["host"], options["port"]) as listener, ExitStack() as worker:
            agents = [] if options["no_worker"] else worker.enter_context(hosting(project))
            for agent in agents:
                self.stdout.write(f"Agent {agent.name}: {agent.error or 'ready'}")
            for rule, why in orphans():
                self.stderr.write(f"The rule “{rule.name}” guards nothing. {why}")
            if nobody_can_sign_in():
                self.stdout.write(
                    "Nobody can sign in yet. Create an admin: sayso adduser NAME --admin"
                )
            self.stdout.write(f"Sayso is at {server.address(listener)}")
            self.stdout.flush()
            server.serve_until_signalled(listener)
        server.exit_soon()


def _project(config: Path | None) -> Project:
    if config is None and not DEFAULT_CONFIG.exists():
        return Project(Path.cwd(), warnings=["There is no langgraph.json here, so no agents."])
    config = config or DEFAULT_CONFIG
    return read_project(config / DEFAULT_CONFIG if config.is_dir() else config)
