import re

import pytest

from tests.policy.parts import browser_of
from tests.support.rules import TWO_FROM_FINANCE, set_rules

PEOPLE = {
    "mal": {"admin": True},
    "ada": {"admin": True},
    "fay": {"groups": ["finance"], "email": "fay@example.com"},
    "fred": {"groups": ["finance"]},
    "olga": {"groups": ["ops"]},
    "otto": {"groups": ["ops"]},
}
BIG = {"name": "Big", "agent": "bot", "action": "pay", **TWO_FROM_FINANCE}


class Office:
    """Two admins, mal and ada, and a payment that takes two people from finance."""

    def __init__(self, api_as, bot):
        self.bot = bot
        self.apis = {name: api_as(name, **options) for name, options in PEOPLE.items()}
        self.mal, self.ada = browser_of("mal"), browser_of("ada")
        set_rules(BIG)

    def waiting(self, response):
        """Give the change that a form has led to."""
        found = re.search(r"/reviews/([\w-]{36})/", response.get("Location") or response.text)
        review = self.apis["ada"].review({"id": found[1]})
        assert (review["kind"], review["status"]) == ("change", "pending")
        return review

    def decide(self, name, review, kind="approve", **more):
        return self.apis[name].send_decision(review, kind, **more).status_code


@pytest.fixture
def office(api_as, bot):
    return Office(api_as, bot)
