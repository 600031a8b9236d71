"""Sending one email over SMTP, and knowing whether it went."""

import os
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import Field

from approvals.sdk import NotDone, idempotency_key

Address = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+$",
        json_schema_extra={"format": "email"},
    ),
]
Subject = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\r\n]*$")]
Body = Annotated[str, Field(min_length=1, json_schema_extra={"format": "multiline"})]

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_TIMEOUT = 60
"""Seconds. Some servers scan a message before they accept it, and silence then means unknown."""


def send(*, to: str, subject: str, body: str) -> str:
    """Hand a message to the server at SAYSO_SMTP_URL, from inside an irreversible step.

    smtplib's own `send_message` raises the same error whether the line dropped before the
    server had the message or after, so this goes one command at a time.
    """
    sender = os.environ.get("SAYSO_MAIL_FROM") or "Example Shop <support@example.com>"
    origin = parseaddr(sender)[1]
    message = EmailMessage(policy=SMTP.clone(cte_type="7bit"))
    try:
        message["From"], message["To"], message["Subject"] = sender, to, subject
        message["Date"] = formatdate()
        message["Message-ID"] = f"<{idempotency_key()}@{origin.partition('@')[2]}>"
        message.set_content(body)
        content = message.as_bytes()
        server = _ready_for_data(origin, to)
    except (OSError, ValueError) as error:
        raise NotDone(f"The email was not sent: {error}") from error
    with closing(server):
        try:
            _expect_success(server.data(content))
        except smtplib.SMTPResponseException as refusal:
            raise NotDone(f"The mail server refused the email: {refusal}") from refusal
        with suppress(OSError):
            server.quit()
    return f"The mail server accepted the email to {to}."


def _ready_for_data(origin: str, to: str) -> smtplib.SMTP:
    url = urlsplit(os.environ.get("SAYSO_SMTP_URL", ""))
    if url.scheme not in _PORTS or not url.hostname:
        raise ValueError("set SAYSO_SMTP_URL, for example to smtp+starttls://user:password@host")
    address = (url.hostname, url.port or _PORTS[url.scheme])
    if url.scheme == "smtps":
        tls = ssl.create_default_context()
        server: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=_TIMEOUT, context=tls)
    else:
        server = smtplib.SMTP(*address, timeout=_TIMEOUT)
    try:
        if url.scheme == "smtp+starttls":
            server.starttls(context=ssl.create_default_context())
        server.ehlo_or_helo_if_needed()
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        _expect_success(server.mail(origin))
        _expect_success(server.rcpt(to))
    except BaseException:
        server.close()
        raise
    return server


def _expect_success(reply: tuple[int, bytes]) -> None:
    code, text = reply
    if 400 <= code < 600:
        raise smtplib.SMTPResponseException(code, text.decode(errors="replace"))
    if not 200 <= code < 300:
        raise smtplib.SMTPServerDisconnected("The mail server's answer could not be read.")
