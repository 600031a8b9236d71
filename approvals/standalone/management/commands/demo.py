import os
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from approvals.conf import conf
from approvals.hosting.worker import hosting
from approvals.management import projects
from approvals.standalone import server
from approvals.standalone.demo import mailbox, samples
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand):
    help = "Serve the bundled agents with sample data, in a data folder of its own."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, **options: Any) -> None:
        if not getattr(settings, "SAYSO_DEMO", False):
            raise CommandError("Start the demo with: sayso demo")
        with server.listening("127.0.0.1", options["port"]) as listener, mailbox.receiving() as url:
            os.environ.update(SAYSO_SMTP_URL=url, SAYSO_MAIL_FROM="Shop <support@example.com>")
            with hosting(samples.project()):
                samples.seed()
                self.stdout.write(
                    f"The Sayso demo is at {server.address(listener)}\n"
                    "Open it and sign in with one click, as a reviewer or an admin.\n"
                    f"No real mail or money moves. To start over, delete {conf.DATA_DIR}"
                )
                self.stdout.flush()
                server.serve_until_signalled(listener)
        projects.exit_soon()
