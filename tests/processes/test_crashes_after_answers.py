"""One kill -9, with an answer's payment under way in every kind of step."""

from collections import Counter
from pathlib import Path

import pytest

from tests.answers.parts import GIVEN, unknown
from tests.processes.answering import GRAPHS, RULES
from tests.support.api import ok, only
from tests.support.waiting import eventually

RECOVER_BY_THEMSELVES = ("unasked", "repeatable")


@pytest.mark.parametrize("outcome", ["happened", "retry"])
def test_a_person_is_asked_once_and_nothing_is_paid_twice_unasked(sayso, token, done, outcome):
    def paid():
        return Counter(each["paid"] for each in done() if "paid" in each)

    sayso.env["PYTHONPATH"] = str(Path(__file__).parents[2])
    sayso.configure(**{name: f"tests.processes.answering:{name}" for name in GRAPHS})
    (sayso.folder / "rules.yaml").write_text(RULES)
    sayso.output("rules", "import", "rules.yaml")
    sayso.start("serve")
    api = sayso.api(token)
    runs = {name: api.submit(name, GIVEN)["id"] for name in GRAPHS}
    for name in runs.keys() - {"unasked"}:
        review = only(api.settled(runs[name]))
        decision = (
            {"kind": "approve"} if name == "described" else {"kind": "respond", "value": True}
        )
        ok(api.send_decision(review, **decision))
    eventually(lambda: len(paid()) == len(GRAPHS))
    sayso.kill()
    (sayso.folder / "effects.jsonl.restarted").touch()
    sayso.start("serve")

    settled = {name: api.settled(run) for name, run in runs.items()}
    assert [settled.pop(name)["status"] for name in RECOVER_BY_THEMSELVES] == ["succeeded"] * 2
    assert {name: paid()[name] for name in settled} == dict.fromkeys(settled, 1)
    ended = {name: api.resolve(unknown(api, run), outcome) for name, run in settled.items()}
    if outcome == "happened":  # Its last task might be a backup for the one that gave no result.
        check = only(ended["with_more_tasks"])
        assert "its output was lost" in check["notice"]
        ended["with_more_tasks"] = api.decide(check)
    statuses = {name: run["status"] for name, run in ended.items()}
    assert statuses == dict.fromkeys(settled, "succeeded")
    times = 1 if outcome == "happened" else 2
    assert {name: paid()[name] for name in settled} == dict.fromkeys(settled, times)
    assert [each["once"] for each in done() if "once" in each] == ["first", "last"]
    assert "whole" in sayso.output("audit", "verify")
