import sys
from contextlib import ExitStack
from types import ModuleType
from uuid import UUID

from django.db import connection

from approvals.db import jobs, postgres
from approvals.db.transactions import write_transaction
from approvals.hosting.project import GraphSpec, Project
from approvals.hosting.worker import hosting
from approvals.reviews.runs import lifecycle


class Host:
    def __init__(self, folder):
        self.folder = folder
        self._worker = ExitStack()

    def __call__(self, **graphs):
        """Host these graphs. Calling it again is a restart with new code."""
        module = sys.modules["graphs_under_test"] = ModuleType("graphs_under_test")
        vars(module).update(graphs)
        specs = [GraphSpec(name, f"graphs_under_test:{name}") for name in graphs]
        self.project(Project(self.folder, specs))

    def project(self, project):
        self.stop()
        self._worker.enter_context(hosting(project))

    def stop(self):
        self._worker.close()

    @staticmethod
    def skip_delays():
        """PostgreSQL's clock does not travel with a test's."""
        if postgres.is_used():
            with connection.cursor() as cursor:
                cursor.execute(f"UPDATE {jobs.SCHEMA}.procrastinate_jobs SET scheduled_at = NULL")

    @staticmethod
    @write_transaction()
    def redeliver(run):
        """Deliver the run's job once more."""
        lifecycle.wake(lifecycle.lock_run(UUID(run["id"])))
