from pathlib import Path

import pytest

from approvals.hosting.project import read_project
from tests.support.processes import PLAIN_GRAPHS


@pytest.fixture
def restart(host, done):
    """Hosts the graphs in tests/graphs, and hosts them afresh each time it is called."""

    def load():
        host.project(read_project(Path(PLAIN_GRAPHS)))

    load()
    return load


@pytest.fixture
def ana(api_as):
    return api_as("ana", groups=["finance"])


@pytest.fixture
def ben(api_as):
    return api_as("ben", groups=["finance"])
