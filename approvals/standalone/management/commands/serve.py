from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from approvals.accounts.people import nobody_can_sign_in
from approvals.conf import conf
from approvals.db.transfer import marker
from approvals.domain.errors import Refusal
from approvals.hosting.project import Project
from approvals.management import projects
from approvals.reviews.agents.queries import hosted_agents
from approvals.standalone import server
from approvals.standalone.management.base import StandaloneCommand
from approvals.standalone.reloading import Reloader


class Command(StandaloneCommand):
    help = "Serve the dashboard and the API, and run the agents of a langgraph.json."
    waits_for_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        projects.add_config_option(parser)
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument(
            "--no-worker", action="store_true", help="Take runs and decisions, but run no agent."
        )
        parser.add_argument(
            "--reload", action="store_true", help="Restart when the project's code changes."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        marker.refuse_if_moved()
        project, fault = self._project(options["config"], may_be_broken=options["reload"])
        with server.listening(options["host"], options["port"]) as listener, ExitStack() as worker:
            reloader = Reloader(listener, project) if options["reload"] else None
            if not (options["no_worker"] or fault):
                worker.enter_context(projects.hosting_aloud(self, project))
            if reloader:
                failed = hosted_agents().exclude(error="")
                conf.load_errors = [fault] if fault else [f"{a.name}: {a.error}" for a in failed]
            if nobody_can_sign_in():
                self.stdout.write(
                    "Nobody can sign in yet. Create an admin: sayso adduser NAME --admin"
                )
            self.stdout.write(f"Sayso is at {server.address(listener)}")
            self.stdout.flush()
            server.serve_until_signalled(listener, reloader.changed if reloader else None)
        if reloader:
            reloader.restart_if_changed()
        projects.exit_soon()

    def _project(self, config: Path | None, *, may_be_broken: bool) -> tuple[Project, str]:
        try:
            return projects.find_project(config), ""
        except Refusal as refusal:
            path = projects.config_path(config).resolve()
            if not (may_be_broken and path.parent.is_dir()):
                raise
            self.stderr.write(str(refusal))
            return Project(path.parent, files=[path]), str(refusal)
