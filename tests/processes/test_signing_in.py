"""Single sign-on, two-step sign-in and password resets, against a real server."""

import base64
import hmac
import json
import re
import time
import warnings
from importlib import import_module

import httpx
import pytest

from tests.support.processes import PASSWORD
from tests.support.waiting import eventually


class Browser(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, follow_redirects=True, trust_env=False, timeout=60)

    def send_form(self, path, **fields):
        page = self.get(path)
        return self.post(
            page.url, data={"csrfmiddlewaretoken": self.cookies["sayso_csrf"], **fields}
        )

    def sign_in(self, name, password=PASSWORD):
        return self.send_form("/accounts/login/", login=name, password=password)

    def sign_in_at_provider(self, subject):
        link = re.search(r'href="(/accounts/oidc/[^"]+)"', self.get("/runs/").text)[1]
        return self.post(self.get(link).url, data={"sub": subject})


def code_for(secret, steps_ahead=0):
    counter = (int(time.time()) // 30 + steps_ahead).to_bytes(8)
    digest = hmac.digest(base64.b32decode(secret), counter, "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with warnings.catch_warnings(record=True):  # It uses parts of authlib that are deprecated.
        mock = import_module("oidc_provider_mock")
        warnings.simplefilter("ignore")
        with mock.run_server_in_thread() as server:
            yield f"http://127.0.0.1:{server.server_port}"


def users(sayso):
    events = map(json.loads, sayso.output("audit", "export").splitlines())
    return [event["details"]["after"] for event in events if event["action"] == "user.changed"]


def test_single_sign_on_maps_groups_and_takes_over_no_account(sayso, token, provider, mail_server):
    def claim(*groups):
        claims = {"preferred_username": "Rita", "email": "rita@example.com", "groups": groups}
        httpx.put(f"{provider}/users/7", json=claims, trust_env=False).raise_for_status()

    sayso.env |= {"SAYSO_OIDC_ISSUER": provider, "SAYSO_OIDC_CLIENT_ID": "sayso"}
    sayso.env |= {"SAYSO_OIDC_CLIENT_SECRET": "secret", "SAYSO_OIDC_ADMIN_GROUP": "it"}
    sayso.start("serve", "--no-worker")
    for groups, status in [(["/Reviewers", "IT", "Chess club"], 200), (["Chess club"], 403)]:
        claim(*groups)
        with Browser(sayso.url) as browser:
            assert browser.sign_in_at_provider("7").url.path == "/runs/"
            assert browser.get("/people/").status_code == status
            assert browser.get("/accounts/password/change/").status_code == 403
    assert [(each["name"], each["groups"], each["admin"]) for each in users(sayso)] == [
        ("rita", ["reviewers"], False),
        ("Rita-2", ["reviewers"], True),
        ("Rita-2", [], False),
    ]
    with Browser(sayso.url) as browser:
        asked = browser.send_form("/accounts/password/reset/", email="rita@example.com")
    assert (asked.status_code, mail_server.received) == (200, [])


def test_a_password_is_reset_by_mail_and_the_second_step_still_applies(sayso, token, mail_server):
    sayso.output("adduser", "ada", "--email", "ada@example.com", "--password-stdin", stdin=PASSWORD)
    sayso.start("serve", "--no-worker")
    with Browser(sayso.url) as browser:
        browser.sign_in("ada")
        page = browser.send_form("/accounts/2fa/totp/activate/", password=PASSWORD)
        secret = re.search(r'value="([A-Z2-7]{32})"', page.text)[1]
        form = {"csrfmiddlewaretoken": browser.cookies["sayso_csrf"], "code": code_for(secret)}
        assert "recovery-codes" in browser.post(page.url, data=form).url.path
    with Browser(sayso.url) as browser:
        browser.send_form("/accounts/password/reset/", email="ADA@example.com")
        (message,) = eventually(lambda: mail_server.received)
        link = re.search(r"http://\S+/reset/key/\S+", message.get_content())[0]
        browser.send_form(link, password1="a new password", password2="a new password")
        assert browser.sign_in("ada").url.path == "/accounts/login/"
        step = browser.sign_in("ada", "a new password").url
        assert browser.send_form(step, code="000000").url == step
        assert browser.send_form(step, code=code_for(secret, 1)).url.path == "/"
