import sys

import pytest

from approvals.hosting.project import GraphSpec, Project


@pytest.fixture
def load(host, tmp_path, mail_server):
    """Hosts bundled agents by name. They are imported afresh, as that is when they pick a model."""

    def load(*names):
        for name in names:
            sys.modules.pop(f"approvals.examples.{name}", None)
        specs = [GraphSpec(name, f"approvals.examples.{name}:graph") for name in names]
        host.project(Project(tmp_path, specs))

    return load
