"""Every form is safe to send twice."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from approvals.models import Comment, Endpoint, StoredRule, Token
from tests.support.api import ok
from tests.web.test_truthfulness import FORM, NEW_RULE

COPY = {"csrfmiddlewaretoken": "one copy of the page"}


@pytest.mark.parametrize(
    ("url", "form", "rows"),
    [
        (
            "/tokens/",
            {"label": "ci", "agent": "ci", "may_start": "any"},
            Token.objects.filter(name="ci"),
        ),
        ("/webhooks/", {"url": "https://a.invalid/", "events": "run.finished"}, Endpoint.objects),
        (NEW_RULE, FORM, StoredRule.objects),
        ("/reviews/{id}/comment/", {"comment": "Looks right"}, Comment.objects),
    ],
)
@pytest.mark.uses_features
def test_a_form_that_makes_something_makes_it_once(as_admin, bot, url, form, rows):
    url = url.format(**bot.ask_to_pay(5))
    answers = [as_admin.post(url, form | COPY, follow=True).status_code for _ in range(2)]
    assert (answers, rows.count()) == ([200, 200], 1)


def test_another_copy_of_the_page_may_say_the_same_again(as_admin, bot):
    url = f"/reviews/{bot.ask_to_pay(5)['id']}/comment/"
    for copy in ("one", "two"):
        as_admin.post(url, {"comment": "Ping", "csrfmiddlewaretoken": copy})
    assert Comment.objects.count() == 2


def test_a_refused_form_can_be_sent_again_once_it_would_pass(as_admin, api_as):
    form = {"name": "sam", "password": "correct horse battery", **COPY}
    api_as("sam")
    assert [as_admin.post("/people/new/", form).status_code for _ in range(2)] == [422, 422]


def test_clicks_that_arrive_together_all_lead_to_the_outcome(site, signed_in, bot, settings):
    review = bot.ask_to_pay(5)
    cookies = {name: each.value for name, each in signed_in.cookies.items()}
    form = {"type": "approve", "revision": 1, "csrfmiddlewaretoken": "a" * 32}
    cookies[settings.CSRF_COOKIE_NAME] = "a" * 32

    def click(_):
        url = f"{site}reviews/{review['id']}/"
        return httpx.post(url, data=form, cookies=cookies, trust_env=False).status_code

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(click, range(3))) == [302] * 3
    assert len(ok(bot.get(f"/reviews/{review['id']}"))["decisions"]) == 1


def test_signing_in_after_a_post_leads_back_to_its_page(client, db):
    sent = client.post("/bulk/", headers={"Referer": "http://testserver/?q=acme"})
    assert sent.url == "/accounts/login/?next=/%3Fq%3Dacme"
