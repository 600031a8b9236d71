import re

import pytest
from django.contrib.auth.models import Group
from django.core.management import CommandError
from django.urls import reverse

from approvals.accounts import people
from approvals.audit.chain import sealed_events
from approvals.reviews.colleagues import colleagues
from approvals.web.urls import urlpatterns
from tests.policy.parts import browser_of, stand_in, user, waited_for
from tests.support.api import ok
from tests.support.forms import fill
from tests.support.proof import command, paid
from tests.support.rules import set_rules

pytestmark = pytest.mark.both_databases


def test_an_auditor_reads_it_all(auditor_api, as_auditor, bot, api):
    set_rules({"agent": "bot", "action": "pay", "when": "args.amount > 5"})
    path = f"/reviews/{paid(bot, api)['id']}"
    for route in (path, f"{path}/receipt", "/effects", "/register"):
        assert path[9:] in auditor_api.get(route).text
    for page in (
        "/decided/",
        f"{path}/",
        f"{path}/receipt/",
        "/register/",
        "/exceptions/",
        "/audit/",
    ):
        assert "€129.00" in as_auditor.get(page).text
    assert "is more than 0.05" in as_auditor.get("/rules/").text
    closed = ("/people/", "/webhooks/", "/erase/")
    assert {as_auditor.get(page).status_code for page in closed} == {403}


def test_an_auditor_changes_nothing_even_in_a_group_or_as_a_deputy(
    auditor_api, as_auditor, bot, api
):
    stand_in("audrey", "rita")
    user("audrey").groups.add(Group.objects.get(name="reviewers"))
    review = bot.ask_to_pay(1)
    before, form = sealed_events().count(), {"type": "approve", "revision": 1, "comment": "Hi"}
    for route, methods in ok(api.get("/openapi.json"))["paths"].items():
        if "post" in methods:
            url = re.sub(r"\{\w+\}", review["id"], route.removeprefix("/api/v1"))
            assert auditor_api.post(url, json=form).status_code == 403, route
    own = ("preferences", "presence", "tokens", "revoke_token")
    for pattern in (each for each in urlpatterns if each.name not in own):
        given = {n: review["id"] if n.endswith("_id") else 1 for n in pattern.pattern.converters}
        answer = as_auditor.post(reverse(f"approvals:{pattern.name}", kwargs=given), form)
        assert answer.status_code in (403, 405), pattern.name
    assert (sealed_events().count(), waited_for(review)) == (before, {"rita"})
    assert as_auditor.get(f"/reviews/{review['id']}/").context["offered"] == []
    assert [each.username for each in colleagues()] == ["rita"]
    assert as_auditor.post("/preferences/", {"language": "es"}).status_code == 302


def test_the_vote_of_someone_who_became_one_stops_counting(bot, api, api_as):
    set_rules({"agent": "bot", "action": "pay", "approvals": 2})
    ok(api.send_decision(review := bot.ask_to_pay(1), "approve"))
    user("rita").user_permissions.add(people.permission(people.AUDIT))
    assert ok(api_as("sam").send_decision(review, "approve"))["status"] == "pending"


def test_a_reviewer_and_an_agent_see_none_of_it(api, signed_in, bot):
    pages = ("/register/", "/register/export.csv", "/exceptions/", "/audit/", "/rules/", "/erase/")
    answers = [*map(signed_in.get, pages), api.get("/register"), bot.get("/register")]
    assert {each.status_code for each in answers} == {403}


def test_the_command_and_the_page_make_one_and_that_is_audited(as_admin, api):
    assert command("adduser", "audrey", "--auditor").startswith("Created auditor audrey.")
    for more in (["--admin"], ["--group", "finance"]):
        with pytest.raises(CommandError, match="An auditor"):
            command("adduser", "both", "--auditor", *more)
    as_admin.post("/people/new/", {"name": "otto", "auditor": "on"})
    fill(as_admin, f"/people/{user('rita').pk}/", auditor="on")
    assert {browser_of(n).get("/audit/").status_code for n in ("audrey", "otto", "rita")} == {200}
    change = sealed_events().last().details
    assert (change["before"]["auditor"], change["after"]["auditor"]) == (False, True)
