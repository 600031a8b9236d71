from contextlib import ExitStack

import pytest

from approvals.features.protocol import sightings
from tests.features.protocol.parts import sync_client


@pytest.fixture
def sdk_as(site):
    """Gives LangGraph's own client, with the token of one of the API's."""
    with ExitStack() as stack:
        yield lambda api: stack.enter_context(sync_client(site, api))


@pytest.fixture
def sdk(sdk_as, api):
    return sdk_as(api)


@pytest.fixture
def slow_readers(monkeypatch):
    """So that "at once" does not depend on how fast this machine is."""
    monkeypatch.setattr(sightings, "SECONDS_TO_READ", 600)
