import io
import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.policy.file import MAX_RULES
from approvals.reviews.rules.queries import current_rules
from tests.support.api import ok
from tests.support.graphs import Payment, single
from tests.support.proof import command

pytestmark = pytest.mark.both_databases


def test_a_hundred_rules_take_hardly_more_queries_than_ten(host, tmp_path):
    def pay(state):
        return {}

    def queries(count, name):
        rule = {"agent": "shop", "node": "step"}
        rules = [
            rule | {"name": f"{name} {n}", "when": f"args.amount > {n}", "groups": [f"g{n}"]}
            for n in range(count)
        ]
        (path := tmp_path / "rules.yaml").write_text(json.dumps({"rules": rules}))
        with CaptureQueriesContext(connection) as made:
            command("rules", "import", path)
        assert [each.name for each in current_rules()] == [each["name"] for each in rules]
        return len(made)

    host(shop=single(Payment, pay))
    host.stop()
    few = queries(10, "first")
    assert max(queries(100, "renamed"), queries(100, "renamed"), queries(1, "last")) < few + 10


def test_as_many_rules_as_a_file_may_hold_can_all_bear_on_waiting_requests(api, bot, tmp_path):
    denied, other = bot.ask("step_999", {}), bot.ask("another", {})
    ok(api.send_decision(bot.ask("step_1", {}), "approve"))
    rules = [{"agent": "bot", "action": f"step_{n}", "then": "deny"} for n in range(MAX_RULES)]
    (path := tmp_path / "rules.yaml").write_text(json.dumps({"rules": rules}))
    call_command("rules", "import", path, stdout=io.StringIO(), stderr=(told := io.StringIO()))
    assert "rejects 1 and expires 0" in told.getvalue()
    assert "yet to start, it stops 1" in told.getvalue()
    assert [bot.review(each)["status"] for each in (denied, other)] == ["rejected", "pending"]
