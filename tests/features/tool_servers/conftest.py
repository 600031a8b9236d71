import os
import shutil

import pytest

from tests.support.gateway import ENVIRONMENT, Gateways


@pytest.fixture
def installed():
    if not ((ENVIRONMENT / "node_modules").exists() and shutil.which("git")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "It needs Node, Git and `make test`."
        )


@pytest.fixture
def gateways(installed, site, bot, api, tmp_path):
    with Gateways(tmp_path, site, bot.headers["Authorization"].split()[1]) as started:
        yield started
