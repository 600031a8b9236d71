"""Sending email over SMTP, and knowing whether it went."""

import re
import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Annotated, Any

from langchain_core.tools import tool
from pydantic import Field
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from approvals.domain import mail_settings
from approvals.sdk.decorator import irreversible
from approvals.sdk.mail_message import compose
from sayso_client.attachments import Attachment
from sayso_client.errors import NotDone
from sayso_client.keys import idempotency_key

__all__ = ["Address", "Body", "Subject", "deliver", "send_email", "send_email_with_attachments"]

_ADDRESS = r"^[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+$"

Address = Annotated[str, Field(pattern=_ADDRESS, json_schema_extra={"format": "email"})]
Subject = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\r\n]*$")]
Body = Annotated[str, Field(min_length=1, json_schema_extra={"format": "multiline"})]
_Copies = Annotated[list[Address], Field(max_length=50)]

_TIMEOUT = 60
"""Seconds. Some servers scan a message before they accept it, and silence then means unknown."""
_PAUSES = (1, 4)
"""Seconds before each further try, when the server certainly does not have the message."""


class _TryLater(Exception):
    pass


@irreversible(summary="Email “{subject}” to {to}", button="Approve and send")
@tool
def send_email(
    to: Annotated[_Copies, Field(min_length=1)],
    subject: Subject,
    body: Body,
    cc: _Copies = [],  # noqa: B006 (pydantic copies it)
    bcc: _Copies = [],  # noqa: B006
) -> dict[str, Any]:
    """Send a plain-text email."""
    return deliver(to=to, subject=subject, body=body, cc=cc, bcc=bcc)


@irreversible(summary="Email “{subject}” to {to}", button="Approve and send")
@tool
def send_email_with_attachments(
    to: Annotated[_Copies, Field(min_length=1)],
    subject: Subject,
    body: Body,
    attachments: Annotated[list[Attachment], Field(max_length=20)],
    cc: _Copies = [],  # noqa: B006
    bcc: _Copies = [],  # noqa: B006
) -> dict[str, Any]:
    """Send a plain-text email with files."""
    return deliver(to=to, subject=subject, body=body, cc=cc, bcc=bcc, attachments=attachments)


def deliver(
    *,
    to: str | Sequence[str],
    subject: str,
    body: str,
    cc: str | Sequence[str] = (),
    bcc: str | Sequence[str] = (),
    attachments: Sequence[Attachment] = (),
) -> dict[str, Any]:
    """Hand a message to the server at SAYSO_SMTP_URL, from inside an irreversible step.

    Gives the Message-ID and who was accepted and refused. Accepted is not yet delivered.
    """
    to, cc, bcc = ([each] if isinstance(each, str) else list(each) for each in (to, cc, bcc))
    recipients = list(dict.fromkeys([*to, *cc, *bcc]))
    if unfit := [each for each in recipients if not re.fullmatch(_ADDRESS, each)]:
        raise NotDone(f"The email was not sent: {unfit[0]!r} is not one plain address.")
    try:
        sender = mail_settings.sender()
    except ValueError as error:
        raise NotDone(f"The email was not sent: {error}") from error
    message_id = f"<{idempotency_key()}@{sender.address.partition('@')[2] or 'localhost'}>"
    message = compose(
        sender=sender,
        to=to,
        cc=cc,
        subject=subject,
        body=body,
        message_id=message_id,
        attachments=attachments,
    )
    tries = Retrying(
        retry=retry_if_exception_type(_TryLater),
        stop=stop_after_attempt(len(_PAUSES) + 1),
        wait=wait_chain(*map(wait_fixed, _PAUSES)),
        reraise=True,
    )
    try:
        for attempt in tries:
            with attempt:
                is_last = attempt.retry_state.attempt_number > len(_PAUSES)
                refused = _hand_over(message, sender.address, recipients, is_last=is_last)
    except _TryLater as why:
        raise NotDone(f"The email was not sent: {why}") from why
    return {
        "accepted_by_the_server": [each for each in recipients if each not in refused],
        **({"refused": refused} if refused else {}),
        "message_id": message_id,
    }


def _hand_over(
    message: bytes, sender: str, recipients: list[str], *, is_last: bool
) -> dict[str, str]:
    """Go one command at a time.

    smtplib's `send_message` raises the same error whether the line dropped before the server
    had the message or after.
    """
    content = re.sub(rb"(?m)^\.", b"..", message)
    with closing(_connect()) as server:
        try:
            _require(server.mail(sender), 250)
            replies = {each: server.rcpt(each) for each in recipients}
            refused = {each: reply for each, reply in replies.items() if reply[0] not in (250, 251)}
            is_deferred = any(code < 500 for code, _ in refused.values())
            if len(refused) == len(recipients) or (is_deferred and not is_last):
                _require(min(refused.values(), default=(554, b"There are no recipients.")), 250)
            _require(server.docmd("DATA"), 354)
        except OSError as error:
            raise _TryLater(error) from error
        # From here on the server may have the message, so any silence is left to mean unknown.
        server.send(content + b".\r\n")
        if (reply := server.getreply())[0] < 200 or 300 <= reply[0] < 400:
            raise smtplib.SMTPServerDisconnected("The mail server's answer could not be read.")
        if reply[0] >= 400:
            _require(reply, 250)
        with suppress(OSError):
            server.quit()
    return {each: _words(reply) for each, reply in refused.items()}


def _connect() -> smtplib.SMTP:
    server: smtplib.SMTP | None = None
    try:
        url = mail_settings.server()
        if not url.host:
            raise ValueError("set SAYSO_SMTP_URL, such as to smtp+starttls://user:password@host")
        if not (url.user + url.password).isascii():
            raise ValueError("the user name and the password in SAYSO_SMTP_URL must be ASCII.")
        if url.scheme == "smtps":
            context = ssl.create_default_context()
            server = smtplib.SMTP_SSL(url.host, url.port, timeout=_TIMEOUT, context=context)
        else:
            server = smtplib.SMTP(url.host, url.port, timeout=_TIMEOUT)
        if url.scheme == "smtp+starttls":
            server.starttls(context=ssl.create_default_context())
        server.ehlo_or_helo_if_needed()
        if url.user:
            server.login(url.user, url.password)
    except (OSError, ValueError) as error:
        if server:
            server.close()
        is_lasting = isinstance(error, ValueError | smtplib.SMTPNotSupportedError)
        if is_lasting or getattr(error, "smtp_code", 0) >= 500:
            raise NotDone(f"The email was not sent: {error}") from error
        raise _TryLater(error) from error
    return server


def _require(reply: tuple[int, bytes], code: int) -> None:
    if reply[0] >= 500:
        raise NotDone(f"The mail server refused the email: {_words(reply)}")
    if reply[0] != code:
        raise _TryLater(_words(reply))


def _words(reply: tuple[int, bytes]) -> str:
    return f"{reply[0]} {reply[1].decode(errors='replace')}"
