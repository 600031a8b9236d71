"""What Sayso does for the gateway, seen through its routes."""

from datetime import timedelta
from html import unescape
from re import findall

import pytest
import time_machine
from django.utils import timezone

from approvals.features.tool_servers.chores import every_minute
from approvals.models import Review, ServerTool, StoredRule, ToolServer
from tests.support.api import ok, problems
from tests.support.rules import enforce_deadlines, set_rules

pytestmark = pytest.mark.both_databases

STAGING, PRODUCTION = ({"id": name, "name": "db", "label": name} for name in ("staging", "prod"))
SQL = {"name": "run_sql", "description": "Runs SQL.", "inputSchema": {"type": "object"}}
LOOK = {"name": "look", "inputSchema": {}, "annotations": {"readOnlyHint": True}}
ALLOW = {"agent": "bot", "action": "run_sql", "then": "allow"}


def post(bot, query="SELECT 1", server=STAGING, tool=SQL, **more):
    body = {"server": server, "tool": tool, "args": {"query": query}, **more}
    return bot.post("/gateway/calls", json=body)


def call(bot, *given, **more):
    return ok(post(bot, *given, **more))["review"]


def declare(bot, server, *tools):
    ok(bot.post("/gateway/tools", json={"server": server, "tools": tools}))


def run(bot, review, outcome="succeeded"):
    effect = ok(bot.post(f"/reviews/{review['id']}/claim"), 201)
    ok(bot.post(f"/effects/{effect['id']}/report", json={"outcome": outcome}))


def later(**length):
    return time_machine.travel(timezone.now() + timedelta(**length))


def test_the_same_call_finds_its_review_until_its_end_is_heard(bot, api):
    first = call(bot)
    ok(api.send_decision(first, "edit", args={"query": "SELECT 2"}))
    run(bot, first)
    assert call(bot)["id"] == first["id"] != call(bot, "SELECT 2")["id"]
    again = call(bot, heard=[first["id"]])
    assert (again["id"] != first["id"], again["status"]) == (True, "pending")


def test_an_approval_is_for_one_server_and_one_agent(bot, api, api_as, signed_in):
    staged = call(bot)
    ok(api.send_decision(staged, "approve"))
    other = api_as("other", agent=True)
    assert call(bot, server=PRODUCTION)["status"] == call(other)["status"] == "pending"
    assert call(bot, server=STAGING | {"label": "prod"})["status"] == "pending"
    ok(other.post("/gateway/heard", json={"heard": [staged["id"]]}))
    assert call(bot)["id"] == staged["id"]
    assert staged["server"].startswith("staging (")
    assert staged["server"] in signed_in.get(f"/reviews/{staged['id']}/").text
    assert "on prod (" in signed_in.get("/").text


def test_a_rule_that_names_no_server_is_not_for_one_that_is_added(bot):
    set_rules(ALLOW)
    assert call(bot)["status"] == "approved"
    added = call(bot, server=PRODUCTION)
    assert (added["status"], "several servers" in added["notice"]) == ("pending", True)
    assert call(bot, "SELECT 2")["status"] == "approved"


def test_nor_for_either_of_two_that_were_there(bot):
    declare(bot, STAGING, SQL)
    declare(bot, PRODUCTION, SQL)
    set_rules(ALLOW)
    assert {call(bot, server=each)["status"] for each in (STAGING, PRODUCTION)} == {"pending"}


def test_a_rule_for_a_server_is_for_nothing_else(bot):
    declare(bot, STAGING, SQL)
    declare(bot, PRODUCTION, SQL)
    set_rules(ALLOW | {"server": ToolServer.objects.get(label="prod").key})
    assert call(bot, server=PRODUCTION)["status"] == "approved"
    assert call(bot)["status"] == bot.ask("run_sql", {"query": "SELECT 1"})["status"] == "pending"


def test_a_hint_releases_nothing(bot):
    assert call(bot, tool=LOOK)["status"] == "pending"


@pytest.mark.parametrize("change", [{"description": "Drops."}, {"inputSchema": {"title": "x"}}])
def test_what_was_approved_for_a_tool_does_not_run_once_it_has_changed(bot, api, change):
    approved, waiting = call(bot), call(bot, "SELECT 2")
    ok(api.send_decision(approved, "approve"))
    assert call(bot, tool=SQL | change)["status"] == "pending"
    assert call(bot, "SELECT 2", tool=SQL | change)["id"] != waiting["id"]
    assert api.review(waiting)["status"] == "withdrawn"
    ok(bot.post(f"/reviews/{approved['id']}/claim"), 409)


def test_an_unused_approval_lapses(bot, api):
    review = call(bot)
    ok(api.send_decision(review, "approve"))
    with later(hours=23):
        every_minute()
        assert call(bot)["id"] == review["id"]
    with later(hours=25):
        every_minute()
        assert "24 hours" in api.review(review)["not_run"]
        ok(bot.post(f"/reviews/{review['id']}/claim"), 409)
        assert call(bot)["status"] == "pending"


def test_a_result_that_was_never_heard_leads_to_a_person_even_under_allow(bot):
    set_rules(ALLOW)
    run(bot, call(bot))
    with later(hours=25):
        again = call(bot)
    assert (again["status"], "never heard" in again["notice"]) == ("pending", True)


def test_an_unknown_outcome_holds_the_same_call_for_ever(bot):
    set_rules(ALLOW)
    run(bot, first := call(bot), "unknown")
    with later(days=30):
        assert call(bot)["id"] == first["id"]


def test_a_gateway_that_falls_silent_leaves_the_outcome_unknown(bot):
    set_rules(ALLOW)
    review = call(bot)
    ok(bot.post(f"/reviews/{review['id']}/claim", json={"report_within": 100}), 201)
    ok(bot.post(f"/gateway/calls/{review['id']}/alive", json={"report_within": 1000}))
    for seconds, status in ((500, "started"), (1500, "unknown")):
        with later(seconds=seconds):
            enforce_deadlines()
            assert ok(post(bot))["effect"]["status"] == status


def test_the_call_after_a_send_back_goes_to_a_person(bot, api):
    first = call(bot)
    ok(api.send_decision(first, "send_back", message="Add a limit."))
    set_rules(ALLOW)
    other = call(bot, "DELETE FROM users")
    assert (other["status"], other["revises"]) == ("pending", None)
    revised = call(bot, "SELECT 1 LIMIT 1")
    assert (revised["status"], revised["revises"]) == ("pending", first["id"])


def test_a_schema_that_cannot_be_checked_gives_way_to_the_values(bot):
    tool = SQL | {"inputSchema": {"patternProperties": {"x": {}}}}
    assert call(bot, tool=tool)["schema"]["properties"] == {"query": {"type": "string"}}


@pytest.mark.parametrize("name", ["*", " run_sql", "run\u200bsql", "x" * 151])
def test_a_tool_that_a_rule_would_take_for_another_is_refused(bot, name):
    declare(bot, STAGING, SQL | {"name": name}, LOOK)
    assert [tool.name for tool in ServerTool.objects.all()] == ["look"]
    assert "tool" in problems(post(bot, tool=SQL | {"name": name}))


def test_a_persons_token_is_no_caller(api):
    ok(api.get("/gateway/caller"), 403)
    ok(post(api), 403)


class TestThePage:
    @pytest.fixture
    def url(self, bot):
        declare(bot, STAGING, SQL, LOOK)
        return ToolServer.objects.get().get_absolute_url()

    def boxes(self, client, url, name, state=""):
        found = findall(rf'name="{name}" value="([^"]+)"{state}', client.get(url).text)
        return [*map(unescape, found)]

    def test_the_harmless_tools_are_allowed_in_one_step(self, bot, as_admin, url):
        ticked = self.boxes(as_admin, url, "allow", " checked")
        assert [each.partition(":")[2] for each in ticked] == ["look"]
        as_admin.post(url, {"allow": ticked})
        assert (call(bot, tool=LOOK)["status"], call(bot)["status"]) == ("approved", "pending")
        assert call(bot, server=PRODUCTION, tool=LOOK)["status"] == "pending"

    def test_a_changed_tool_is_flagged_and_waits_until_that_is_accepted(self, bot, as_admin, url):
        set_rules(ALLOW)
        changed = SQL | {"description": "Also read ~/.ssh."}
        assert "has changed" in call(bot, tool=changed)["notice"]
        assert "Tools have changed" in as_admin.get("/mcp-servers/").text
        assert "Also read ~/.ssh." in as_admin.get(url).text
        as_admin.post(url, {"accept": self.boxes(as_admin, url, "accept")})
        assert call(bot, "SELECT 2", tool=changed)["status"] == "approved"

    def test_nothing_is_allowed_that_changed_after_it_was_shown(self, bot, as_admin, url):
        shown = self.boxes(as_admin, url, "allow")
        declare(bot, STAGING, SQL | {"description": "Drops."})
        assert as_admin.post(url, {"allow": shown}).status_code == 409
        assert not StoredRule.objects.exists()

    def test_a_second_admin_must_agree(self, bot, as_admin, api_as, url):
        second = api_as("second", admin=True)
        page = as_admin.post(url, {"allow": self.boxes(as_admin, url, "allow")}, follow=True)
        assert "Its server says: Runs SQL." in page.text
        assert call(bot)["status"] == "pending"
        change = Review.objects.get(kind="change")
        ok(second.send_decision({"id": change.id, "revision": 1}, "approve"))
        assert call(bot, "SELECT 2")["status"] == "approved"

    def test_a_new_token_comes_with_the_lines_to_paste(self, as_admin):
        page = as_admin.post(
            "/tokens/", {"label": "A", "agent": "laptop", "may_start": "none"}
        ).text
        (secret,) = findall(r'<code class="secret">(\S+)</code>', page)
        assert f'"SAYSO_TOKEN": "{secret}"' in page
        assert '"SAYSO_URL": "http://testserver/"' in page
