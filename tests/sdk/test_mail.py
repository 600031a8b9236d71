import ssl
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st

from approvals.domain.mail_settings import Sender
from approvals.sdk import NotDone, attachment, mail
from approvals.sdk.mail_message import compose
from sayso_client.keys import keyed
from tests.support import smtp
from tests.support.api import only
from tests.support.graphs import Log, single

EMAIL = {"to": ["a@example.com"], "subject": "Grüße", "body": ".\n.hidden\nDanke schön"}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(mail, "_PAUSES", (0, 0))


def deliver(**changes):
    with keyed("the-key"):
        return mail.deliver(**EMAIL | changes)


def test_every_recipient_gets_it_and_bcc_stays_out_of_the_headers(mail_server):
    result = deliver(cc=["c@example.com"], bcc="b@example.com")
    (message,) = mail_server.received
    assert mail_server.recipients == [result["accepted_by_the_server"]]
    assert result["accepted_by_the_server"] == ["a@example.com", "c@example.com", "b@example.com"]
    assert (message["Cc"], "b@example.com" in message.as_string()) == ("c@example.com", False)
    assert (message["Subject"], message.get_content().splitlines()) == (
        "Grüße",
        EMAIL["body"].splitlines(),
    )
    assert message["Message-ID"] == result["message_id"] == "<the-key@localhost>"


def test_attachments_arrive_as_approved_and_a_damaged_one_sends_nothing(mail_server):
    given = {"März 2031.pdf": b"%PDF-\0\xff\r\n", "rows.csv": b"a,b\n1,2\r\n"}
    attached = [attachment(content, name) for name, content in given.items()]
    with pytest.raises(NotDone, match="is damaged"):
        deliver(attachments=[attached[0] | {"base64": "not base64!"}])
    deliver(attachments=attached)
    (message,) = mail_server.received
    parts = message.iter_attachments()
    assert {each.get_filename(): each.get_payload(decode=True) for each in parts} == given


def test_a_refused_recipient_is_reported_and_a_deferred_one_is_tried_again(mail_server):
    mail_server.faults = {"b@example.com": ["550 No such user"] * 2, "c@example.com": ["450 Later"]}
    result = deliver(cc=["b@example.com", "c@example.com"])
    assert result["refused"] == {"b@example.com": "550 No such user"}
    assert mail_server.recipients == [["a@example.com", "c@example.com"]]


@pytest.mark.parametrize(
    ("faults", "status", "held"),
    [({stage: ["drop"]}, "succeeded", 1) for stage in ("EHLO", "MAIL", "RCPT", "DATA", "QUIT")]
    + [
        ({"content": ["451 Later"]}, "succeeded", 1),
        ({"MAIL": ["drop"] * 3}, "failed", 0),
        ({"RCPT": ["550 No such user"]}, "failed", 0),
        ({"content": ["554 Spam"]}, "failed", 0),
        ({"content": ["drop"]}, "unknown", 0),
        ({"stored": ["drop"]}, "unknown", 1),
    ],
    ids=str,
)
def test_it_is_resent_only_when_the_server_cannot_have_it(
    host, api, mail_server, faults, status, held
):
    mail_server.faults = faults
    host(writer=single(Log, lambda state: {"log": [mail.send_email.invoke(EMAIL)]}))
    run = api.decide(only(api.start("writer", {})))
    assert (api.effects(run)[0]["status"], len(mail_server.received)) == (status, held)
    assert not any(mail_server.faults.values())


@pytest.mark.parametrize(
    "changes",
    [
        {"subject": "Hi\r\nBcc: x@example.com"},
        {"subject": "Hi\n"},
        {"subject": "=?utf-8?q?Hi=0D=0ABcc:_x@example.com?="},
        {"subject": "=?utf-8?q?Hi there=0D=0AReply-To: x@example.com?="},
        {"to": ["=?utf-8?q?b?=@example.com"]},
        {"to": ["a@."]},
        {"body": "\ud800"},
        {"to": ["a@example.com\n"]},
        {"to": "a@example.com, x@example.com"},
        {"bcc": ["a@example.com>\r\nRCPT TO:<x@example.com"]},
    ],
)
def test_header_injection_is_refused(mail_server, changes):
    with pytest.raises(NotDone):
        deliver(**changes)
    assert mail_server.received == []


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(
    ("scheme", "option"), [("smtp+starttls", "tls_context"), ("smtps", "ssl_context")]
)
def test_tls_is_verified_and_the_password_is_used(monkeypatch, tmp_path, scheme, option):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == b"p@ss", handled=False)

    options = {option: context, "authenticator": check, "auth_require_tls": scheme != "smtps"}
    with smtp.serving(f"{scheme}://me:p%40ss@", **options) as server:
        monkeypatch.setenv("SAYSO_SMTP_URL", server.url)
        with pytest.raises(NotDone, match="CERTIFICATE_VERIFY_FAILED"):
            deliver()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        deliver()
        monkeypatch.setenv("SAYSO_SMTP_URL", server.url.replace("p%40ss", "wrong"))
        with pytest.raises(NotDone, match="535"):
            deliver()
    assert len(server.received) == 1


@pytest.mark.parametrize(
    "subject",
    [
        " Two  spaces\t",
        "Rückerstattung für Ihre Bestellung über Kopfhörer, Größe M: später überwiesen " * 2,
        "x" * 200,
        "Is 2+2=? Yes",
    ],
)
def test_a_subject_arrives_exactly_as_approved(mail_server, subject):
    deliver(subject=subject)
    assert mail_server.received[0]["Subject"] == subject


@given(st.text(st.sampled_from('aé€ \t=?_:"(,'), min_size=1, max_size=200), st.text(min_size=1))
def test_any_message_reads_back_as_written_unless_it_looks_encoded(subject, body):
    parts = {"sender": Sender("", "s@example.com"), "to": ["a@example.com"], "cc": []}
    try:
        sent = compose(**parts, subject=subject, body=body, message_id="<1@example.com>")
    except NotDone:
        sent = None
    assert sent or "=?" in subject
    if sent:
        read = message_from_bytes(sent, policy=policy.default)
        assert (read["Subject"], len(read.keys())) == (subject, 8)
        assert read.get_content().encode().splitlines() == body.encode().splitlines()


def test_fifty_recipients_fit_in_a_header(mail_server):
    everyone = [f"customer.number.{n}@example.com" for n in range(50)]
    deliver(to=everyone)
    assert [each.addr_spec for each in mail_server.received[0]["To"].addresses] == everyone
