import pytest


@pytest.fixture
def ana(api_as):
    return api_as("ana", groups=["finance"])


@pytest.fixture
def ben(api_as):
    return api_as("ben", groups=["finance"])
