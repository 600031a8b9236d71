"""Writing an email that reads back as exactly what was approved."""

import re
from collections.abc import Sequence
from email import message_from_bytes, policy
from email.errors import MessageError
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate

from approvals.domain.files import Inline
from approvals.domain.mail_settings import Sender
from sayso_client.attachments import Attachment
from sayso_client.errors import NotDone

# Python's own folding drops and adds spaces around encoded words, so headers go in ready-made.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
# A mail program may decode an encoded word, which could hide a line break or other text.
_HIDES_TEXT = re.compile(r"[\r\n\x0b\x0c\x1c-\x1e\x85\u2028\u2029\0]|=\?.+\?.\?.*\?=")
_PLAIN = re.compile(r"(?:[!-~]+(?: [!-~]+)*)?")
_LONGEST_LINE = 900
"""SMTP allows 998 characters."""


def compose(
    *,
    sender: Sender,
    to: list[str],
    cc: list[str],
    subject: str,
    body: str,
    message_id: str,
    attachments: Sequence[Attachment] = (),
) -> bytes:
    """Give the message as it goes to the server, or raise NotDone."""
    approved = {"To": ", ".join(to), "Cc": ", ".join(cc), "Subject": subject}
    approved = {name: value for name, value in approved.items() if value}
    for name, value in approved.items():
        if _HIDES_TEXT.search(value):
            raise NotDone(f"The email was not sent: its {name} holds a line break or encoded text.")
    try:
        own = {"From": str(sender), "Date": formatdate(), "Message-ID": message_id}
        folded = {"To": ",\n ".join(to), "Cc": ",\n ".join(cc), "Subject": _encoded(subject)}
        content = _written(own | folded, body, attachments)
        changed = _changed_part(content, approved, body, attachments)
    except (ValueError, IndexError, AttributeError, MessageError):  # The parser raises all four.
        changed = "text or an address"
    if changed:
        raise NotDone(f"The email was not sent: its {changed} would not arrive as it is written.")
    return content


def _encoded(subject: str) -> str:
    if len(subject) <= _LONGEST_LINE and _PLAIN.fullmatch(subject):
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode()


def _written(headers: dict[str, str], body: str, attachments: Sequence[Attachment]) -> bytes:
    message = EmailMessage(policy=_POLICY)
    for name, value in headers.items():
        if value:
            message.set_raw(name, value)
    message.set_content(body)
    for each in attachments:
        main, _, sub = each["mime_type"].partition("/")
        is_simple = sub and main not in ("multipart", "message")
        kind = (main, sub) if is_simple else ("application", "octet-stream")
        message.add_attachment(_content_of(each), *kind, filename=each["filename"])
    return message.as_bytes()


def _content_of(attachment: Attachment) -> bytes:
    """Only what a reviewer could open is sent."""
    if (content := Inline(attachment["base64"], "", "").content) is None:
        raise NotDone(
            f"The email was not sent: {attachment['filename']} is damaged, or over 20 MB."
        )
    return content


def _changed_part(
    content: bytes, approved: dict[str, str], body: str, attachments: Sequence[Attachment]
) -> str:
    read = message_from_bytes(content, policy=policy.default)
    for name, value in approved.items():
        if read.get_all(name) != [value]:
            return name
    text, *attached = read.iter_parts() if attachments else [read]
    sent = [(each.get_filename(), each.get_payload(decode=True)) for each in attached]
    if sent != [(each["filename"], _content_of(each)) for each in attachments]:
        return "attachments"
    return "" if _lines(text.get_content()) == _lines(body) else "body"


def _lines(text: str) -> list[bytes]:
    """SMTP has one kind of line end, and the last line always has it."""
    return text.encode().splitlines() or [b""]
