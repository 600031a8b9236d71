"""Proving who approves, with an authenticator code. The browser's tests cover passkeys."""

import re
import time
from datetime import timedelta

import pytest
import time_machine
from allauth.mfa.totp.internal import auth as totp
from django.core.cache import cache

from approvals.audit.chain import sealed_events
from approvals.domain.errors import Invalid
from approvals.models import Confirmation
from tests.policy.parts import MANAGER, browser_of, give_an_app, stand_in, url_of, user
from tests.support.api import ok
from tests.support.rules import set_rules

APPROVE = {"type": "approve", "revision": 1}


@pytest.fixture(autouse=True)
def confirmed(company):
    set_rules({**MANAGER, "confirm": "second_factor"})


def ticket_for(client, url, form=APPROVE):
    asked = client.post(url, form)
    assert asked.status_code == 422
    return {**form, "ticket": asked.context["prompt"].ticket}


def test_a_code_approves_once(company):
    codes, eve, first, second = give_an_app("eve"), browser_of("eve"), company.ask(), company.ask()
    form, code = ticket_for(eve, url_of(first)), next(codes)
    assert "wrong or used" in eve.post(url_of(first), form | {"code": "12"}).text
    assert eve.post(url_of(first), form | {"code": f"{code[:3]} {code[3:]}"}).status_code == 302
    assert company.bot.review(first)["decisions"][0]["confirmed_with"] == "second_factor"
    assert company.claimed(first)["status"] == "started"
    again = ticket_for(eve, url_of(second)) | {"code": code}
    assert eve.post(url_of(second), again).status_code == 422
    assert eve.post(url_of(second), form | {"code": next(codes)}).status_code == 422
    assert company.bot.review(second)["decisions"] == []


def test_guessing_is_throttled(company):
    codes, eve, url = give_an_app("eve"), browser_of("eve"), url_of(company.ask())
    form = ticket_for(eve, url)
    for guess in range(6):
        eve.post(url, form | {"code": str(guess)})
    assert eve.post(url, form | {"code": next(codes)}).status_code == 422


def test_it_cannot_be_given_by_token_or_in_bulk(company):
    give_an_app("eve")
    review = company.ask()
    assert (company.vote("eve", review), company.edit("eve", review, amount=1)) == (403, 403)
    bulk = {"type": "approve", "selected": f"{review['id']}:1", "confirmed": ""}
    assert "must be opened" in browser_of("eve").post("/bulk/", bulk, follow=True).text
    assert company.bot.review(review)["decisions"] == []


def test_an_edit_is_confirmed_for_its_own_values_even_if_it_sheds_the_rule(company):
    codes, eve, review = give_an_app("eve"), browser_of("eve"), company.ask()
    page = eve.get(url_of(review, "?type=edit"))
    fields = {each.label: each.html_name for each in page.context["draft"].form}

    def edit(amount):
        form = {"type": "edit", "revision": 1, fields["Amount"]: amount}
        form[fields["Cost centre"]] = "CC-ENG"
        shown = re.search(r'name="shown" value="([^"]+)"', eve.post(url_of(review), form).text)
        return form | {"shown": shown[1]}

    for_one = ticket_for(eve, url_of(review), edit(1))
    other = for_one | edit(2) | {"code": next(codes)}
    assert eve.post(url_of(review), other).status_code == 422
    assert eve.post(url_of(review), for_one | {"code": next(codes)}).status_code == 302
    now = company.bot.review(review)
    assert Confirmation.objects.get().subject == f"{now['id']}:2:{now['digest']}"


def test_a_code_does_not_pass_for_a_passkey(company):
    codes, eve, url = give_an_app("eve"), browser_of("eve"), url_of(company.ask())
    form = ticket_for(eve, url)
    set_rules({**MANAGER, "confirm": "passkey"})
    assert "needs a passkey" in eve.post(url, form | {"code": next(codes)}).text


def test_a_deputy_confirms_with_their_own_factor(company):
    stand_in("sam", "eve")
    hers, his, sam, url = (
        give_an_app("eve"),
        give_an_app("sam"),
        browser_of("sam"),
        url_of(company.ask()),
    )
    form = ticket_for(sam, url)
    assert [sam.post(url, form | {"code": next(c)}).status_code for c in (hers, his)] == [422, 302]


def test_a_vote_from_before_the_rule_must_be_confirmed(company):
    set_rules({**MANAGER, "approvals": 2})
    company.vote("eve", review := company.ask())
    set_rules({**MANAGER, "approvals": 2, "confirm": "second_factor"})
    for name, status in (("eli", "pending"), ("eve", "approved")):
        codes, client = give_an_app(name), browser_of(name)
        client.post(url_of(review), ticket_for(client, url_of(review)) | {"code": next(codes)})
        assert company.bot.review(review)["status"] == status


def test_trying_again_takes_a_confirmation_too(company):
    codes, eve, review = give_an_app("eve"), browser_of("eve"), company.ask()
    eve.post(url_of(review), ticket_for(eve, url_of(review)) | {"code": next(codes)})
    effect = f"/effects/{company.claimed(review)['id']}"
    ok(company.bot.post(f"{effect}/report", json={"outcome": "unknown"}))
    assert (
        company.apis["eve"].post(f"{effect}/resolve", json={"outcome": "retry"}).status_code == 403
    )
    form = ticket_for(eve, f"{effect}/resolve/", {"outcome": "retry", "message": "I called"})
    assert eve.post(f"{effect}/resolve/", form | {"code": next(codes)}).status_code == 302
    assert company.claimed(review)["start"] == 2


def test_rejecting_takes_no_factor(company):
    form = {"type": "reject", "revision": 1, "message": "No"}
    assert browser_of("eve").post(url_of(company.ask()), form).status_code == 302


@pytest.mark.parametrize("path", ["totp/activate/", "webauthn/add/"])
def test_adding_a_factor_takes_a_fresh_sign_in(company, path):
    eve, url = browser_of("eve"), f"/accounts/2fa/{path}"
    assert eve.get(url).status_code == 200
    with time_machine.travel(timedelta(minutes=6)):
        again = eve.get(url)["Location"]
        assert again.startswith("/accounts/again/")
        assert eve.post(again)["Location"].startswith("/accounts/login/?next=%2Faccounts%2F2fa")
        assert eve.get("/").status_code == 302


def test_a_rule_that_cannot_be_met_here_is_refused_with_the_reason(company, settings):
    settings.MFA_SUPPORTED_TYPES = ["totp"]
    with pytest.raises(Invalid, match="MFA_SUPPORTED_TYPES"):
        set_rules({**MANAGER, "confirm": "passkey"})
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app != "allauth.mfa"]
    with pytest.raises(Invalid, match="needs django-allauth"):
        set_rules({**MANAGER, "confirm": "second_factor"})


def test_adding_and_removing_an_app_is_audited(company):
    eve, url = browser_of("eve"), "/accounts/2fa/totp/"
    secret = eve.get(f"{url}activate/").context["form"].secret
    code = totp.format_hotp_value(totp.hotp_value(secret, int(time.time()) // 30))
    eve.post(f"{url}activate/", {"code": code})
    eve.post(f"{url}deactivate/")
    events = sealed_events().filter(action__startswith="user.second_factor")
    assert [each.action for each in events] == [
        "user.second_factor_added",
        "user.second_factor_removed",
    ]


def test_a_code_stays_used_when_the_cache_is_emptied(company):
    code, eve, statuses = next(give_an_app("eve")), browser_of("eve"), []
    for review, typed in ((company.ask(), code), (company.ask(), f"{code[:3]}-{code[3:]}")):
        eve.post(url_of(review), ticket_for(eve, url_of(review)) | {"code": typed})
        statuses.append(company.bot.review(review)["status"])
        cache.clear()
    assert statuses == ["approved", "pending"]


def test_a_full_cache_drops_nothing_that_has_yet_to_expire(company):
    cache.set_many(dict.fromkeys(keys := [str(number) for number in range(400)], True))
    assert len(cache.get_many(keys)) == len(keys)


def test_signing_in_offers_a_security_key_only_to_someone_who_has_one(company, client):
    give_an_app("eve")
    (eve := user("eve")).set_password("a long enough password")
    eve.save()
    typed = {"login": "eve", "password": "a long enough password"}
    text = client.post("/accounts/login/", typed, follow=True).text
    assert ("authenticator code" in text, "security key" in text) == (True, False)
