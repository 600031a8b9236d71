from approvals.accounts.actors import OPERATOR
from approvals.policy.rule import Rule
from approvals.reviews import deadlines
from approvals.reviews.effects import claims
from approvals.reviews.rules.services import replace_rules

PAY = {"agent": "payment", "node": "pay"}
TRANSFER = {"agent": "*", "tool": "transfer"}
TWO_FROM_FINANCE = {"groups": ["finance"], "approvals": 2}


def set_rules(*rules):
    """Replace the rule set. Each rule is named for its place unless it has a name."""
    named = [Rule.read({"name": f"Rule {n}", **rule}) for n, rule in enumerate(rules, 1)]
    replace_rules(actor=OPERATOR, rules=named)


def enforce_deadlines():
    """As a worker does, twice a second."""
    for review in deadlines.due_reviews(skipping=[]):
        deadlines.enforce(review)
    for effect in claims.unreported():
        claims.mark_unreported(effect)
