import pytest

from tests.policy.parts import browser_of


@pytest.fixture(autouse=True)
def data_folder(settings, tmp_path):
    """Each test has a signing key of its own."""
    settings.SAYSO = settings.SAYSO | {"DATA_DIR": tmp_path}
    return tmp_path


@pytest.fixture
def auditor_api(api_as):
    return api_as("audrey", auditor=True)


@pytest.fixture
def as_auditor(auditor_api):
    return browser_of("audrey")
