"""Data folders as releases left them, each with a run paused in every way that there is.

`python -m tests.stored NAME` adds one. Those of past releases are never made again.
"""

import json
from pathlib import Path

from tests.support.api import chat

HERE = Path(__file__).parent
DUMP = "postgres.sql"
PAYMENT = {"to": "Ash", "amount": 5}
TRANSFERS = chat(json.dumps([{"to": "Birch", "amount": 1}, {"to": "Cedar", "amount": 2}]))
PAUSED = {
    "two_questions": {},
    "fan_out": {"items": ["a", "b"]},
    "inbox": PAYMENT,
    "breakpoint_payment": PAYMENT,
    "nested_payment": PAYMENT,
    "tools": TRANSFERS,
    "batched": TRANSFERS,
    "per_call": TRANSFERS,
}
VALIDATED_GRAPHS = str(HERE.parent / "graphs" / "validated.json")
VALIDATED = {
    agent: chat(
        json.dumps(
            [{"to": "AbC", "amount": 5, **({"key": "hunter2"} if "secret" in agent else {})}]
        )
    )
    for agent in json.loads(Path(VALIDATED_GRAPHS).read_text())["graphs"]
}
RULES = """
rules:
  - {agent: nested_payment, node: child/pay, when: args.amount > 1}
  - {agent: tools, tool: transfer, editable: [amount]}
"""


def is_as_stored(review, stored):
    """A second question of one step gains the warning that the step runs again."""
    is_warned = stored["value"] == "second?" if stored["kind"] == "question" else False
    assert ("runs it again from its start" in review["notice"]) == is_warned
    return review.items() >= (stored | ({"notice": review["notice"]} if is_warned else {})).items()


def agree(api, review):
    if review["kind"] == "question":
        return api.answer(review, "yes")
    return api.decide(review)
