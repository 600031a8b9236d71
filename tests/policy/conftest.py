import pytest

from tests.policy.parts import POLICY, Company
from tests.support.rules import set_rules


@pytest.fixture
def company(api_as, bot):
    set_rules(*POLICY)
    return Company(api_as, bot)
