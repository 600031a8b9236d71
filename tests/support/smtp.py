import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class MailServer:
    """A real SMTP server's handler. `faults` maps a command to a reply, or to "drop"."""

    def __init__(self, url):
        self.url = url
        self.received = []
        self.faults = {}

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos.append(address)
        return self._reply("RCPT", server)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if self.faults.get("DATA", "drop") == "drop":
            self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return self._reply("DATA", server)

    def _reply(self, command, server):
        if (fault := self.faults.get(command)) == "drop":
            server.transport.abort()
        return fault or "250 OK"


@contextmanager
def serving():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = MailServer(f"smtp://127.0.0.1:{port}")
    controller = Controller(server, hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    try:
        yield server
    finally:
        controller.stop()
