"""A change that could loosen anything waits for a second admin."""

import re
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError
from django.utils import timezone

from approvals.accounts import tokens, users
from approvals.accounts.actors import OPERATOR, Actor
from approvals.audit.chain import sealed_events
from approvals.domain import signatures
from approvals.domain.errors import Forbidden
from approvals.domain.states import Channel
from approvals.models import Agent, ChangeRequest, Deputyship, Endpoint, Review, StoredRule, Token
from approvals.notifications import webhooks
from approvals.policy.rule import Rule
from approvals.reviews.agents.queries import all_paused
from approvals.reviews.agents.steps import current_descriptions
from approvals.reviews.rules import services as rules
from approvals.reviews.rules.queries import current_rules
from tests.admins.conftest import BIG
from tests.policy.parts import browser_of, give_an_app, stand_in, url_of, user, waited_for
from tests.support.api import ok
from tests.support.forms import fill, form_with
from tests.support.graphs import Payment, pay, single
from tests.support.proof import command, paid
from tests.support.rules import set_rules

NEW_RULE = "/rules/new/?agent=bot&kind=action&step=pay"
HOOK = "https://hooks.invalid/s3cret"


def rule_url():
    return f"/rules/{StoredRule.objects.get(name='Big').pk}/"


def person_url(name):
    return f"/people/{user(name).pk}/"


def relax(client):
    return fill(client, rule_url(), approvals="1")


def hook():
    endpoint = webhooks.add_endpoint(actor=OPERATOR, url=HOOK, events=[], agent=None)
    return endpoint.get_absolute_url()


def settings_now():
    """All that a change can touch."""
    return [
        current_rules(),
        current_descriptions(),
        [users.standing_of(each) for each in User.objects.order_by("pk")],
        *(
            list(model._default_manager.order_by("pk").values_list(*fields))
            for model, *fields in (
                (Token, "digest"),
                (Endpoint, "enabled"),
                (Deputyship, "deputy"),
                (Authenticator, "user"),
                (Group, "name"),
            )
        ),
        list(Agent.objects.values_list("name", "paused", "owners")),
        all_paused().exists(),
    ]


def tomorrow():
    return str(timezone.localdate() + timedelta(days=1))


# What to set up, and then what mal does with its result.
CHANGES = {
    "a looser rule": (None, lambda c, _: relax(c)),
    "a stricter rule": (None, lambda c, _: fill(c, rule_url(), approvals="3")),
    "a new review rule": (None, lambda c, _: fill(c, NEW_RULE, then="review")),
    "an allow": (None, lambda c, _: fill(c, NEW_RULE, then="allow")),
    "a deny with a condition": (None, lambda c, _: fill(c, NEW_RULE, then="deny", when="args.x")),
    "a deny with an option": (None, lambda c, _: fill(c, NEW_RULE, then="deny", repeatable="on")),
    "deleting a rule": (None, lambda c, _: c.post(f"{rule_url()}delete/")),
    "a description": (
        None,
        lambda c, _: fill(c, "/steps/?agent=bot&kind=action&step=pay", repeatable="on"),
    ),
    "owners": (None, lambda c, _: fill(c, "/agents/bot/", owners=Group.objects.get(name="ops").pk)),
    "unpausing": (
        lambda: command("pause", "bot"),
        lambda c, _: fill(c, "/agents/bot/", unpause=""),
    ),
    "unpausing all": (
        lambda: command("pause", "--all"),
        lambda c, _: fill(c, "/rules/", unpause=""),
    ),
    "joining a group": (None, lambda c, _: fill(c, person_url("mal"), groups=["finance"])),
    "a new admin": (None, lambda c, _: fill(c, person_url("olga"), admin="on")),
    "demoting the other admin": (None, lambda c, _: fill(c, person_url("ada"), admin=None)),
    "an address": (None, lambda c, _: fill(c, person_url("fay"), email="mal@example.com")),
    "a new person": (None, lambda c, _: fill(c, "/people/new/", name="mal2", groups=["finance"])),
    "reactivating": (
        lambda: users.deactivate_user(actor=OPERATOR, user=user("fay")),
        lambda c, _: fill(c, person_url("fay"), active="on"),
    ),
    "a second factor": (
        lambda: give_an_app("fay"),
        lambda c, _: c.post(f"/accounts/2fa/remove/{user('fay').pk}/"),
    ),
    "a deputy": (
        None,
        lambda c, _: fill(
            c, "/deputies/", person=user("fay").pk, deputy=user("mal").pk, last=tomorrow()
        ),
    ),
    "deleting a group": (
        lambda: Group.objects.create(name="spare"),
        lambda c, group: c.post(f"/groups/{group.pk}/delete/"),
    ),
    "an agent's token": (
        None,
        lambda c, _: fill(c, "/tokens/", label="CI", agent="other", may_start="none"),
    ),
    "a webhook": (None, lambda c, _: fill(c, "/webhooks/", url=HOOK)),
    "turning a webhook off": (hook, lambda c, url: fill(c, url, enabled="no")),
    "deleting a webhook": (hook, lambda c, url: fill(c, url, delete="")),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.uses_features
def test_it_waits_until_the_other_admin_approves(office, name):
    prepare, act = CHANGES[name]
    prepared, before = prepare and prepare(), settings_now()
    review = office.waiting(act(office.mal, prepared))
    assert (settings_now(), waited_for(review)) == (before, {"ada"})
    assert [office.decide(each, review) for each in ("mal", "fred")] == [403, 404]
    assert "Nothing has changed yet" in office.mal.get(url_of(review)).text
    assert fill(office.ada, url_of(review), type="approve").status_code == 302
    assert settings_now() != before
    assert "The change was made" in office.mal.get(url_of(review)).text
    assert (office.decide("ada", review) in (404, 409), ChangeRequest.objects.get().arguments) == (
        True,
        None,
    )
    assert "agree with the trail" in command("audit", "verify")


@pytest.mark.parametrize("name", [name for name in CHANGES if "other admin" not in name])
@pytest.mark.uses_features
def test_the_only_admin_acts_at_once_and_is_listed_under_exceptions(office, name):
    user("ada").user_permissions.clear()
    prepare, act = CHANGES[name]
    prepared, before = prepare and prepare(), settings_now()
    listed = office.mal.get("/exceptions/").context["unchecked"]["count"]
    assert act(office.mal, prepared).status_code in (200, 302)
    assert (settings_now() != before, Review.objects.count()) == (True, 0)
    unchecked = office.mal.get("/exceptions/").context["unchecked"]
    assert (unchecked["count"], unchecked["rows"][0].event.actor) == (listed + 1, "user:mal")


@pytest.mark.uses_features
def test_the_short_list_applies_at_once_and_is_no_exception(office):
    listed = office.mal.get("/exceptions/").context["unchecked"]["count"]
    fill(office.mal, "/agents/bot/", pause="")
    fill(office.mal, "/rules/", pause="")
    fill(office.mal, NEW_RULE, then="deny")
    fill(office.mal, person_url("fay"), active=None)
    office.mal.post(f"/tokens/{Token.objects.get(user=user('fred')).pk}/revoke/")
    assert [Agent.objects.get().paused, all_paused().exists(), user("fay").is_active] == [1, 1, 0]
    assert (current_rules()[-1].then, office.apis["fred"].get("/agents").status_code) == (
        "deny",
        401,
    )
    assert not Review.objects.exists()
    assert office.mal.get("/exceptions/").context["unchecked"]["count"] == listed


@pytest.mark.uses_features
def test_deactivating_the_other_admin_does_not_leave_one_to_act_alone(office):
    demotion = fill(office.mal, person_url("ada"), active=None, admin=None)["Location"]
    url = relax(office.mal)["Location"]
    assert (user("ada").is_active, current_rules()[0].approvals) == (False, 2)
    assert office.mal.post(demotion, {"type": "approve"}).status_code == 403
    named = re.search(r"sayso (changes approve [\w-]+)", office.mal.get(url).text)[1]
    assert '"approvals": 2' in command("changes")
    assert command(*named.split()).startswith("Approved")
    assert current_rules()[0].approvals == 1
    assert "from the command line" in office.mal.get(url).text
    assert office.mal.get("/exceptions/").context["unchecked"]["rows"][0].about.endswith("“Big”")
    assert "agree with the trail" in command("audit", "verify")
    with pytest.raises(CommandError, match="already approved"):
        command(*named.split())


def test_the_services_refuse_one_admin_of_two(office):
    mal = Actor(Channel.WEB, user=user("mal"))
    for attempt in (
        lambda: rules.save_rule(actor=mal, rule=Rule.read({**BIG, "name": "x", "then": "allow"})),
        lambda: rules.replace_rules(actor=mal, rules=[]),
        lambda: users.change_user(actor=mal, user=mal.user, groups=["finance"], admin=True),
        lambda: tokens.issue_agent_token(actor=mal, name="other"),
        lambda: tokens.issue_user_token(actor=mal, name="fay"),
    ):
        with pytest.raises(Forbidden):
            attempt()


@pytest.mark.uses_features
def test_it_shows_before_and_after_and_what_it_would_do_to_history(office):
    for amount, kind in ((1, "approve"), (2, "reject"), (900, "reject")):
        ok(office.apis["fay"].send_decision(office.bot.ask_to_pay(amount), kind))
    review = office.waiting(fill(office.mal, rule_url(), then="allow", when="args.amount < 10"))
    assert (review["args"]["before"]["approvals"], review["args"]["after"]["then"]) == (2, "allow")
    page = office.ada.get(url_of(review)).text
    assert "Of the last 3 calls: 2 would have run with nobody asked." in page
    assert "People rejected or edited 1 of those." in page


@pytest.mark.uses_features
def test_it_says_that_a_deny_would_stop_what_was_approved(office):
    payment = office.bot.ask_to_pay(5)
    assert [office.decide(name, payment) for name in ("fay", "fred")] == [200, 200]
    impact = fill(office.mal, rule_url(), then="deny").context["impact"].digest
    review = office.waiting(fill(office.mal, rule_url(), then="deny", impact=impact))
    page = office.ada.get(url_of(review)).text
    assert "It stops 1 approved request that has not started." in page
    assert "rejects 0" not in page


@pytest.mark.uses_features
def test_no_rule_deputy_edit_bulk_or_pause_reaches_it(office):
    set_rules(BIG, *({"agent": "*", kind: "*", "then": "allow"} for kind in ("action", "tool")))
    stand_in("olga", "ada")
    review = office.waiting(relax(office.mal))
    set_rules(BIG, *({"agent": "*", kind: "*", "then": "deny"} for kind in ("action", "node")))
    command("pause", "--all")
    assert (waited_for(review), office.decide("olga", review)) == ({"ada"}, 404)
    assert office.decide("ada", review, "edit", args=review["args"]) == 422
    bulk = {"type": "approve", "selected": f"{review['id']}:1", "confirmed": ""}
    for client in (office.mal, office.ada):
        assert "Open it to decide it" in client.post("/bulk/", bulk, follow=True).text
        asking = {"way": "ask", "user": user("olga").pk}
        assert client.post(url_of(review, "hand-over/"), asking).status_code == 404
    assert (office.decide("ada", review), current_rules()[0].approvals) == (200, 1)


@pytest.mark.uses_features
def test_it_is_refused_once_its_before_has_changed(office):
    review = office.waiting(relax(office.mal))
    set_rules({**BIG, "approvals": 3})
    assert (office.decide("ada", review), current_rules()[0].approvals) == (409, 3)
    assert "has changed since" in office.ada.get(url_of(review)).text
    assert office.apis["ada"].review(review)["decisions"] == []
    assert office.decide("ada", review, "reject") == 200


@pytest.mark.uses_features
def test_it_is_refused_once_its_proposer_is_deactivated(office):
    review = office.waiting(relax(office.mal))
    fill(office.ada, person_url("mal"), active=None)
    assert (office.decide("ada", review), current_rules()[0].approvals) == (409, 2)


@pytest.mark.uses_features
def test_its_proposer_can_withdraw_it_and_sending_it_twice_makes_one(office):
    review = office.waiting(relax(office.mal))
    assert office.waiting(relax(office.mal)) == review
    fill(office.mal, url_of(review), type="reject")
    assert (office.apis["ada"].review(review)["status"], office.decide("ada", review)) == (
        "withdrawn",
        409,
    )


def test_a_mistake_shows_at_once_and_leaves_nothing_behind(office):
    events = sealed_events().count()
    refused = fill(office.mal, "/people/new/", name="FAY", groups=["finance"])
    assert (refused.status_code, "already a user" in refused.text) == (422, True)
    assert (Review.objects.count(), sealed_events().count()) == (0, events)


@pytest.mark.uses_features
def test_its_receipt_names_both_admins_and_holds_what_was_made(office):
    from approvals.features.receipts import verifying as receipts

    office.decide("ada", review := office.waiting(relax(office.mal)))
    signed = office.apis["ada"].get(f"/reviews/{review['id']}/receipt")
    said = receipts.verify(signed.text, signatures.read_public_keys(command("audit", "key")))
    assert ("asked by mal (verified)" in said[2], "by ada with a token" in said[3]) == (True, True)
    made = [each for each in signed.json()["events"] if each["action"] == "rule.changed"]
    assert [(each["actor"], each["details"]["after"]) for each in made] == [
        ("user:mal", review["args"]["after"])
    ]
    assert ok(office.apis["ada"].get("/register"))["items"] == []
    assert office.ada.get(url_of(review, "receipt/")).status_code == 200


def test_an_agent_s_token_works_only_once_it_is_approved(office, connect):
    made = fill(office.mal, "/tokens/", label="CI", agent="other", may_start="none")
    with connect(made.context["secret"]) as other:
        assert other.get("/reviews").status_code == 401
        office.decide("ada", office.waiting(made))
        assert other.get("/reviews").status_code == 200


def test_a_webhook_s_whole_address_is_only_for_those_who_decide(office, api_as):
    review = office.waiting(fill(office.mal, "/webhooks/", url=HOOK))
    api_as("audrey", auditor=True)
    seen = ["s3cret" in c.get(url_of(review)).text for c in (office.ada, browser_of("audrey"))]
    assert (seen, "s3cret" in str(review)) == ([True, False], False)


@pytest.mark.uses_features
def test_an_erasure_waits_and_keeps_no_copy_of_the_text(office):
    set_rules({**BIG, "approvals": 1})
    payment = paid(office.bot, office.apis["fay"], payee="Ximena Quill")
    review = office.waiting(office.mal.post("/erase/", {"text": "Ximena Quill", "erase": ""}))
    assert "Ximena" in office.ada.get(url_of(review)).text
    assert "Ximena" in str(office.bot.review(payment))
    ok(
        office.apis["ada"].post(
            f"/reviews/{review['id']}/decisions",
            json={"type": "approve", "revision": 1},
            headers={"Idempotency-Key": "one"},
        )
    )
    page = office.ada.get(url_of(review)).text
    assert ("The change was made" in page, "Ximena" in page) == (True, False)
    assert "Ximena" not in command("dumpdata", "approvals")
    assert "agree with the trail" in command("audit", "verify")


def test_a_group_that_makes_admins_cannot_be_deleted_alone(office):
    user("ada").user_permissions.clear()
    group = Group.objects.create(name="it")
    group.permissions.add(Permission.objects.get(codename="administer"))
    user("ada").groups.add(group)
    office.waiting(office.mal.post(f"/groups/{group.pk}/delete/"))


@pytest.mark.uses_features
class TestOwners:
    @pytest.fixture
    def olga(self, office, api_as):
        api_as("other", agent=True)
        Agent.objects.filter(name="bot").update(owners=Group.objects.get(name="ops"))
        return browser_of("olga")

    @pytest.mark.parametrize("second", ["otto", "ada"])
    def test_their_change_waits_for_another_owner_or_an_admin(self, office, olga, second):
        review = office.waiting(relax(olga))
        assert waited_for(review) == {"otto", "ada", "mal"}
        assert [office.decide(each, review) for each in ("olga", "fay", second)] == [403, 404, 200]
        assert current_rules()[0].approvals == 1

    def test_it_waits_even_where_there_is_one_admin(self, office, olga):
        user("mal").user_permissions.clear()
        office.waiting(relax(olga))

    def test_an_admin_s_change_is_not_theirs_to_approve(self, office, olga):
        assert office.decide("olga", office.waiting(relax(office.mal))) == 404

    def test_they_manage_that_agent_and_nothing_else(self, office, olga):
        set_rules(BIG, {"name": "Theirs", "agent": "other", "action": "pay"})
        theirs = f"/rules/{StoredRule.objects.get(name='Theirs').pk}/"
        assert "Theirs" not in olga.get("/rules/").text
        closed = [theirs, "/agents/other/", "/people/", "/webhooks/", "/register/"]
        closed += [NEW_RULE.replace("bot", each) for each in ("other", "*")]
        assert {olga.get(url).status_code for url in closed} == {403}
        posts = [f"{theirs}delete/", "/rules/pause/", "/agents/bot/"]
        assert {olga.post(url, {"owners": ""}).status_code for url in posts} == {403}
        fill(olga, "/agents/bot/", pause="")
        assert Agent.objects.get(name="bot").paused

    def test_it_is_refused_once_the_agent_is_no_longer_theirs(self, office, olga):
        review = office.waiting(relax(olga))
        Agent.objects.update(owners=None)
        assert office.decide("otto", review) == 409

    def test_they_stay_through_a_deploy(self, office, olga, host):
        host(bot=single(Payment, pay))
        assert Agent.objects.get(name="bot").owners.name == "ops"


def test_a_stale_form_reactivates_nobody(office):
    user("ada").user_permissions.clear()
    stale = form_with(office.mal, person_url("fay"), "groups")
    fill(office.mal, person_url("fay"), active=None)
    assert (stale.send(office.mal).status_code, user("fay").is_active) == (409, False)
