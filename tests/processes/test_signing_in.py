"""Single sign-on, two-step sign-in and password resets, against a real server."""

import base64
import hmac
import json
import re
import sqlite3
import time
import warnings
from contextlib import closing, contextmanager
from importlib import import_module

import httpx
import pytest

from tests.support.forms import forms_in
from tests.support.loopback import Handler, LoopbackServer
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


@contextmanager
def running_provider():
    with warnings.catch_warnings(record=True):  # It uses parts of authlib that are deprecated.
        mock = import_module("oidc_provider_mock")
        warnings.simplefilter("ignore")
        with mock.run_server_in_thread() as server:
            yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with running_provider() as url:
        yield url


def serve(sayso, issuer, **more):
    if sayso.process:
        sayso.kill()
    given = {"ISSUER": issuer, "CLIENT_ID": "sayso", "CLIENT_SECRET": "secret", **more}
    sayso.env |= {f"SAYSO_OIDC_{name}": value for name, value in given.items()}
    sayso.start("serve", "--no-worker")


def sign_on(sayso, issuer, **claims):
    """Sign in as the subject 7. Give the page that it ends on, and whether they are an admin."""
    claims = {"preferred_username": "sam", **claims}
    httpx.put(f"{issuer}/users/7", json=claims, trust_env=False).raise_for_status()
    with Browser(sayso.url) as browser:
        return (
            browser.sign_in_at_provider("7"),
            browser.get("/people/", follow_redirects=False).status_code == 200,
        )


def users(sayso):
    events = map(json.loads, sayso.output("audit", "export").splitlines())
    return [event["details"]["after"] for event in events if event["action"] == "user.changed"]


def test_single_sign_on_maps_groups_and_takes_over_no_account(sayso, token, provider, mail_server):
    def claim(*groups):
        claims = {"preferred_username": "Rita", "email": "rita@example.com", "groups": groups}
        httpx.put(f"{provider}/users/7", json=claims, trust_env=False).raise_for_status()

    sayso.env |= {"SAYSO_OIDC_ISSUER": provider, "SAYSO_OIDC_CLIENT_ID": "sayso"}
    sayso.env |= {"SAYSO_OIDC_CLIENT_SECRET": "secret", "SAYSO_OIDC_ADMIN_GROUP": "it"}
    sayso.env["SAYSO_OIDC_AUDITOR_GROUP"] = "audit"
    sayso.start("serve", "--no-worker")
    for groups, statuses in [
        (["/Reviewers", "IT", "Chess club"], [200, 200]),
        (["Audit"], [403, 200]),
        (["Chess club"], [403, 403]),
    ]:
        claim(*groups)
        with Browser(sayso.url) as browser:
            assert browser.sign_in_at_provider("7").url.path == "/runs/"
            assert [browser.get(page).status_code for page in ("/people/", "/audit/")] == statuses
            assert browser.get("/accounts/password/change/").status_code == 403
    assert [(each["name"], each["groups"], each["admin"]) for each in users(sayso)] == [
        ("rita", ["reviewers"], False),
        ("Rita-2", ["reviewers"], True),
        *[("Rita-2", [], False)] * 2,
    ]
    with Browser(sayso.url) as browser:
        asked = browser.send_form("/accounts/password/reset/", email="rita@example.com")
    assert (asked.status_code, mail_server.received) == (200, [])


def test_an_account_from_before_works_for_its_issuer_and_no_other(sayso, token, provider):
    serve(sayso, f"{provider}/", ADMIN_GROUP="it")
    assert sign_on(sayso, provider, groups=["it"])[1]
    sayso.kill()
    sayso.output("migrate", "sayso_standalone", "zero")
    with closing(sqlite3.connect(sayso.folder / "data" / "sayso.sqlite3")) as database:
        assert database.execute("SELECT uid FROM socialaccount_socialaccount").fetchall() == [
            ("7",)
        ]
    with running_provider() as other:
        serve(sayso, other, ADMIN_GROUP="")
        page, is_admin = sign_on(sayso, other)
        assert (page.url.path, is_admin) == ("/runs/", False)
    serve(sayso, provider)
    assert sign_on(sayso, provider)[1]
    assert [each["name"] for each in users(sayso)] == ["rita", "sam", "sam-2"]


def test_an_overage_is_named_and_manual_groups_are_kept(sayso, token, provider):
    overage = {"_claim_names": {"groups": "src1"}}
    serve(sayso, provider)
    sign_on(sayso, provider, groups=["reviewers"])
    for claims in (overage, {"hasgroups": True}):
        page, _ = sign_on(sayso, provider, **claims)
        assert (page.status_code, "group overage" in page.text) == (403, True)
    serve(sayso, provider, GROUPS="manual")
    for claims in (overage, {}, {"groups": ["Chess club"]}):
        assert sign_on(sayso, provider, **claims)[0].url.path == "/runs/"
    assert [each["groups"] for each in users(sayso) if each["name"] == "sam"] == [["reviewers"]]


class StrictDiscovery(Handler):
    """The mock provider forgives a doubled slash, which real ones answer with 404."""

    def do_GET(self):
        is_exact = self.path == "/tenant/.well-known/openid-configuration"
        urls = {f"{n}_endpoint": f"{self.server.url}/{n}" for n in ("authorization", "token")}
        self.reply(200 if is_exact else 404, json.dumps(urls))


def test_an_issuer_may_end_in_a_slash(sayso, token):
    with LoopbackServer(StrictDiscovery) as issuer:
        serve(sayso, f"{issuer.url}/tenant/")
        with Browser(sayso.url) as browser:
            answer = browser.get("/accounts/oidc/sso/login/", follow_redirects=False)
    assert answer.headers["Location"].startswith(f"{issuer.url}/authorization?")


def test_a_wrong_issuer_is_named(sayso, token, provider):
    serve(sayso, f"{provider}/nothing-here")
    with Browser(sayso.url) as browser:
        page = browser.get("/accounts/oidc/sso/login/")
    assert (page.status_code, "SAYSO_OIDC_ISSUER" in page.text) == (502, True)


def test_the_lock_after_wrong_passwords_holds_under_any_host_name(sayso, token):
    sayso.start("serve", "--no-worker")
    with Browser(sayso.url) as browser:
        for _ in range(5):
            browser.sign_in("rita", "wrong")
        browser.headers["Host"] = "127.0.0.1:443"
        assert "Too many failed" in browser.sign_in("RITA").text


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


def test_a_new_colleague_chooses_their_own_password(sayso, token, mail_server):
    sayso.output("adduser", "ada", "--admin", "--password-stdin", stdin=PASSWORD)
    sayso.start("serve", "--no-worker")
    with Browser(sayso.url) as admin, Browser(sayso.url) as nina:
        admin.sign_in("ada")
        page = admin.send_form(
            "/people/new/", name="nina", email="n@example.com", groups="reviewers"
        )
        (form,) = (each for each in forms_in(page, "") if "reset" in each.action)
        shown = form.send(admin)
        (message,) = eventually(lambda: mail_server.received)
        link = re.search(r"http://\S+/reset/key/\S+", message.get_content())[0]
        assert ("A link has been sent" in shown.text, "/reset/key/" in shown.text) == (True, False)
        nina.send_form(link, password1="her own password", password2="her own password")
        assert nina.sign_in("nina", "her own password").url.path == "/"
