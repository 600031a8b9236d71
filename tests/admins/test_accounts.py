"""Nobody acts as another, and a token can do no more than it was given."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError

from approvals import audit
from approvals.accounts import users
from approvals.accounts.actors import OPERATOR, Actor
from approvals.audit.chain import sealed_events
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel
from approvals.models import Agent, Token
from approvals.reviews.audience import signed_in
from tests.policy.parts import browser_of, url_of, user
from tests.support.api import ok, only
from tests.support.forms import fill, form_with
from tests.support.graphs import PAYMENT, Payment, pay, single
from tests.support.proof import command
from tests.support.rules import set_rules


def test_a_person_makes_sees_and_revokes_only_their_own_tokens(office, connect):
    fay = browser_of("fay")
    assert "agent" not in form_with(fay, "/tokens/", "label").values
    for client, name in ((fay, "fay"), (office.mal, "mal")):
        made = fill(client, "/tokens/", label="Mine", may_start="none", user=user("fred").pk)
        assert (bool(made.context["secret"]), Token.objects.last().user) == (True, user(name))
    assert {each.user for each in fay.get("/tokens/").context["tokens"]} == {user("fay")}
    own, others = (Token.objects.filter(user=user(name)).last().pk for name in ("fay", "mal"))
    assert [fay.post(f"/tokens/{pk}/revoke/").status_code for pk in (own, others)] == [302, 403]


def test_the_page_makes_you_choose_what_a_token_may_start(office, host, connect):
    host(one=single(Payment, pay), two=single(Payment, pay))
    for typed in ({}, {"may_start": "some"}, {"may_start": "any", "starts": ["one"]}):
        assert fill(office.mal, "/tokens/", label="CI", **typed).status_code == 422
    for typed, expected in (
        ({"may_start": "none"}, [403, 403]),
        ({"may_start": "some", "starts": ["one"]}, [201, 403]),
        ({"may_start": "any"}, [201, 201]),
    ):
        with connect(fill(office.mal, "/tokens/", label="CI", **typed).context["secret"]) as api:
            bodies = ({"agent": name, "input": PAYMENT} for name in ("one", "two"))
            assert [api.post("/runs", json=body).status_code for body in bodies] == expected


@pytest.mark.uses_features
def test_a_token_s_limit_holds_for_forks_and_through_langgraph(office, host, connect):
    host(one=single(Payment, pay), two=single(Payment, pay))
    run = office.apis["ada"].start("two", PAYMENT)
    fork = {"checkpoint": office.apis["ada"].history(run)[0]["id"]}
    with connect(command("token", "--user", "ada", "--starts", "one").strip()) as api:
        assert api.post(f"/runs/{run['id']}/fork", json=fork).status_code == 403
        body = {"assistant_id": "two", "input": PAYMENT}
        assert api.post("http://testserver/langgraph/runs", json=body).status_code == 403


def test_with_for_the_requester_is_a_fact(office, host, connect):
    host(payer=single(Payment, pay))
    set_rules(
        *({"agent": "*", k: "*", "groups": ["finance"], "approvals": 2} for k in ("action", "node"))
    )
    with connect(command("token", "--agent", "bot", "--for", "FAY").strip()) as bot:
        hosted = only(bot.start("payer", PAYMENT, requester="someone"))
        for review in (bot.ask_to_pay(5, requester="someone"), hosted):
            assert (review["requester"], review["requester_is_verified"]) == ("fay", True)
            assert office.decide("fay", review) == 403
            assert "for fay (verified)" in browser_of("fred").get(url_of(review)).text
        assert not office.bot.ask_to_pay(6, requester="fay")["requester_is_verified"]
        users.deactivate_user(actor=OPERATOR, user=user("fay"))
        assert bot.get("/reviews").status_code == 401


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--agent", "*"], "every agent"),
        (["--agent", "BOT"], "Did you mean bot"),
        (["--agent", "\uff42ot"], "Did you mean bot"),
        (["--agent", "new", "--starts", "Bot"], "Did you mean bot"),
        (["--agent", "new", "--for", "nobody"], "no user named"),
        (["--user", "fay", "--for", "fred"], "goes with --agent"),
    ],
)
def test_a_doubtful_name_makes_no_token_and_no_agent(office, flags, why):
    with pytest.raises(CommandError, match=why):
        command("token", *flags)
    assert [each.name for each in Agent.objects.all()] == ["bot"]


def test_the_upgrade_revokes_tokens_that_an_admin_made_for_another(office):
    def made(holder, by):
        token = Token.objects.create(user=user(holder), digest=f"{holder} {by}")
        with write_transaction():
            audit.record("token.issued", by, token=token.pk, holder=f"user:{holder}")
        return token

    mal = Actor(Channel.WEB, user=user("mal"))
    for_another = made("fay", mal)
    made("mal", mal), made("fay", OPERATOR)
    import_module("approvals.migrations.0018_revoke_tokens_made_for_others").revoke(apps, None)
    assert list(Token.objects.exclude(revoked_at=None)) == [for_another]
    assert sealed_events().last().details["token"] == for_another.pk
    assert "is whole" in command("audit", "verify")


def by_page(name, active):
    users.change_user(actor=OPERATOR, user=user(name), groups=[], admin=False, active=active)


def by_saving(name, active):
    (account := user(name)).is_active = active
    account.save()


def by_updating(name, active):
    User.objects.filter(username=name).update(is_active=active)


@pytest.mark.parametrize(
    ("off", "on"), [(by_page, by_page), (by_saving, by_updating), (by_updating, by_saving)]
)
def test_a_deactivated_person_s_sign_ins_and_tokens_never_revive(office, off, on):
    browsers = [browser_of("fay") for _ in range(3)]
    off("fay", False), on("fay", True)
    assert office.apis["fay"].get("/reviews").status_code == 401
    assert signed_in([browsers[0].session.session_key]) == {}
    assert browsers[1].get("/")["Location"].startswith("/accounts/login/")
    assert browsers[2].get("/accounts/2fa/")["Location"].startswith("/accounts/login/")
    assert browser_of("fay").get("/").status_code == 200


def test_an_admin_never_chooses_a_password(office):
    user("ada").user_permissions.clear()
    fill(office.mal, "/people/new/", name="nina", groups=["ops"], password="chosen by mal")
    fill(office.mal, f"/people/{user('fay').pk}/", groups=["ops"], password="chosen by mal")
    assert not any(user(name).has_usable_password() for name in ("nina", "fay"))
    assert "sayso changepassword nina" in office.mal.get(f"/people/{user('nina').pk}/").text


@pytest.mark.uses_features
def test_every_decision_shows_its_channel(office):
    review = office.bot.ask_to_pay(5)
    office.decide("fay", review)
    fill(browser_of("fred"), url_of(review), type="approve")
    assert [d["channel"] for d in office.bot.review(review)["decisions"]] == ["token", "browser"]
    (entry,) = ok(office.apis["ada"].get("/register"))["items"]
    assert entry["channels"] == {"fay": "token", "fred": "browser"}
    export = b"".join(office.ada.get("/register/export.csv").streaming_content).decode()
    urls = (url_of(review), url_of(review, "receipt/"), "/register/")
    for text in (export, *(office.ada.get(url).text for url in urls)):
        assert ("with a token" in text, "in the browser" in text) == (True, True)
    signed = ok(office.bot.get(f"/reviews/{review['id']}/receipt"))
    assert [each["channel"] for each in signed["decisions"]] == ["api", "web"]
