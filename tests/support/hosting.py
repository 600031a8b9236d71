import sys
from contextlib import ExitStack
from types import ModuleType

from approvals.runtime.project import GraphSpec, Project
from approvals.services import lifecycle
from approvals.services.transactions import writing
from approvals.worker.pool import hosting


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
    @writing()
    def redeliver(run):
        """Deliver the run's job once more."""
        lifecycle.wake(lifecycle.lock_run(run["id"]))
