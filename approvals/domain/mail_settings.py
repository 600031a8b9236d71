"""SAYSO_SMTP_URL and SAYSO_MAIL_FROM, read the same way for notices and for the email step."""

import os
import re
from dataclasses import dataclass, field
from email import policy
from email.errors import MessageError
from email.utils import formataddr, unquote
from urllib import parse

_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}
_MAILBOX = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+(?:@[\w.-]+)?", re.ASCII)


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Sender:
    name: str
    address: str

    def __str__(self) -> str:
        return formataddr((self.name, self.address))


def server() -> Server:
    """With no setting, the host is empty. A ValueError names the fault, and never the password."""
    given = os.environ.get("SAYSO_SMTP_URL", "").strip() or "smtp://"
    scheme, _, rest = given.partition("://")
    if (scheme := scheme.lower()) not in _PORTS:
        raise ValueError("SAYSO_SMTP_URL must start with smtp://, smtp+starttls:// or smtps://")
    # Taken off first, because a URL parser would end the host at a / ? or # in the password.
    credentials, _, place = rest.rpartition("@")
    user, _, password = credentials.partition(":")
    user, password = parse.unquote(user), parse.unquote(password)
    try:
        url = parse.urlsplit(f"//{place}")
        return Server(scheme, url.hostname or "", url.port or _PORTS[scheme], user, password)
    except ValueError:
        raise ValueError("SAYSO_SMTP_URL must end in a host, or in host:port.") from None


def sender() -> Sender:
    """Raise ValueError unless the setting is one address, with or without a name."""
    given = os.environ.get("SAYSO_MAIL_FROM", "").strip() or "Sayso <sayso@localhost>"
    try:
        name, address = _name_and_address(given)
        local, at, domain = address.partition("@")
        address = local + at + domain.encode("idna").decode()
    except (ValueError, IndexError, AttributeError, MessageError):  # The parser raises all four.
        name = address = ""
    if not (_MAILBOX.fullmatch(address) and len(given.splitlines()) == 1):
        raise ValueError("SAYSO_MAIL_FROM must be one address, such as Acme <shop@example.com>")
    return Sender(name, address)


def _name_and_address(text: str) -> tuple[str, str]:
    # People leave out the quotes that a comma in a name needs, which makes it two addresses.
    if named := re.fullmatch(r"([^<>]*)<([^<>]*)>", text):
        header = policy.default.header_factory("Subject", unquote(named[1].strip()))
        return str(header), named[2].strip()
    (only,) = policy.default.header_factory("From", text).addresses
    return only.display_name, only.addr_spec
