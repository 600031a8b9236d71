from concurrent.futures import ThreadPoolExecutor

import pytest

from approvals.sdk import Client
from tests.support.api import ok
from tests.support.waiting import eventually


@pytest.fixture
def client(site, bot):
    return Client(site, bot.headers["Authorization"].split()[1], patience=0.3)


@pytest.fixture
def deciding(api):
    """Calls a function while a reviewer makes these decisions, and gives what it returns."""

    def call(function, *decisions):
        with ThreadPoolExecutor() as pool:
            result = pool.submit(function)
            for kind, more in decisions:
                pending = eventually(
                    lambda: result.done() or ok(api.get("/reviews?status=pending"))["items"]
                )
                assert pending is not True, result.result()
                ok(api.send_decision(pending[0], kind, **more))
            return result.result(120)

    return call
