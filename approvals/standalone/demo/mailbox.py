"""A real SMTP server on loopback, which keeps what it receives and forwards nothing."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes, policy
from mailbox import Maildir

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox

from approvals.conf import conf

_SHOWN = 50


@contextmanager
def receiving() -> Iterator[str]:
    """Run the server, and give its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    handler = Mailbox(conf.DATA_DIR / "mail")
    server = Controller(handler, hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    try:
        yield f"smtp://127.0.0.1:{port}"
    finally:
        server.stop()


def received() -> list[dict[str, str]]:
    """Give the latest messages, newest first."""
    stored = sorted(Maildir(conf.DATA_DIR / "mail"), key=lambda m: -m.get_date())
    messages = (message_from_bytes(m.as_bytes(), policy=policy.default) for m in stored[:_SHOWN])
    return [
        {"to": m["X-RcptTo"], "subject": m["Subject"], "body": m.get_content().strip()}
        for m in messages
    ]
