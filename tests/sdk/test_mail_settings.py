"""The email step and Django's own mail read the same two settings."""

import pytest
from aiosmtpd.smtp import AuthResult
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import send_mail

from approvals.sdk import NotDone, mail
from approvals.standalone import environment
from sayso_client.keys import keyed
from tests.support import smtp


def by_the_step():
    with keyed("the-key"):
        mail.deliver(to="a@example.com", subject="Hi", body="Hello")


@pytest.fixture
def send_both_ways(settings):
    def send():
        by_the_step()
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        for name, value in environment.mail_server().items():
            setattr(settings, name, value)
        send_mail("Hi", "Hello", None, ["a@example.com"])

    return send


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("Acme, Inc. <s@example.com>", "Acme, Inc."),
        ('"Acme, Inc." <s@example.com>', "Acme, Inc."),
        ("Müller; Söhne (Büro) <s@example.com>", "Müller; Söhne (Büro)"),
        ("=?utf-8?q?B=C3=BCro?= <s@example.com>", "Büro"),
        ("s@example.com", ""),
    ],
)
def test_the_sender_arrives_as_it_is_set(mail_server, monkeypatch, send_both_ways, given, name):
    monkeypatch.setenv("SAYSO_MAIL_FROM", given)
    send_both_ways()
    senders = [each for message in mail_server.received for each in message["From"].addresses]
    assert [(each.display_name, each.addr_spec) for each in senders] == [
        (name, "s@example.com")
    ] * 2
    assert mail_server.senders == ["s@example.com"] * 2


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("password", ["a/b", "a#b", "a?b", "a@b:c", "[12]/3"])
def test_a_password_needs_no_escaping(monkeypatch, send_both_ways, password):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == password.encode(), handled=False)

    options = {"authenticator": check, "auth_require_tls": False}
    with smtp.serving(f"smtp://me@example.com:{password}@", **options) as server:
        monkeypatch.setenv("SAYSO_SMTP_URL", server.url)
        send_both_ways()
    assert len(server.received) == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SAYSO_MAIL_FROM", "a@example.com, b@example.com"),
        ("SAYSO_MAIL_FROM", "Acme <>"),
        ("SAYSO_MAIL_FROM", "Acme\nBcc: b@example.com <a@example.com>"),
        ("SAYSO_SMTP_URL", "smtp://me:hunter2"),
        ("SAYSO_SMTP_URL", "me:hunter2@127.0.0.1"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(mail_server, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    for read, error in [(by_the_step, NotDone), (environment.mail_server, ImproperlyConfigured)]:
        with pytest.raises(error, match=name) as raised:
            read()
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("mark", "escaped"), [("/", "%2F"), ("#", "%23"), ("?", "%3F")])
def test_a_database_password_that_needs_escaping_is_named(monkeypatch, tmp_path, mark, escaped):
    monkeypatch.setenv("SAYSO_DATABASE_URL", f"postgres://me:a{mark}b@127.0.0.1/sayso")
    with pytest.raises(ImproperlyConfigured, match=escaped):
        environment.database(tmp_path)
    monkeypatch.setenv("SAYSO_DATABASE_URL", f"postgres://me:a{escaped}b@127.0.0.1/sayso")
    assert environment.database(tmp_path)["PASSWORD"] == f"a{mark}b"
