import gc
import signal
import threading
from typing import Any

from django.core.management import CommandParser

from approvals.db import locks, postgres, relay
from approvals.db.transfer import marker
from approvals.management import projects
from approvals.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Run the agents of a langgraph.json, beside the web server."
    waits_for_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        projects.add_config_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        marker.refuse_if_moved()
        project = projects.find_project(options["config"])
        with locks.sole_worker(), projects.hosting_aloud(self, project), relay.running():
            signalled = threading.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: signalled.set())
            gc.freeze()  # What has been loaded stays, and need not be searched for cycles again.
            postgres.release()  # This thread only waits from here on, and tools may need the pool.
            self.stdout.write("The worker is ready.")
            self.stdout.flush()
            signalled.wait()
        projects.exit_soon()
