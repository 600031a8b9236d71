import socket
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP


class MailServer:
    """A real SMTP server's handler.

    `faults` maps a stage, or a recipient, to what its next commands get: a reply, or "drop".
    """

    def __init__(self):
        self.url = None
        self.received, self.recipients, self.faults = [], [], {}
        self.senders = []

    async def handle_EHLO(self, server, session, envelope, hostname, responses):  # noqa: N802
        session.host_name = hostname
        return [fault] if (fault := self.fault("EHLO", server)) else responses

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        envelope.mail_from = address
        return self.fault("MAIL", server) or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if not (fault := self.fault("RCPT", server) or self.fault(address, server)):
            envelope.rcpt_tos.append(address)
        return fault or "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if fault := self.fault("content", server):
            return fault
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        self.senders.append(envelope.mail_from)
        self.recipients.append(envelope.rcpt_tos)
        return self.fault("stored", server) or "250 OK"

    async def handle_QUIT(self, server, session, envelope):  # noqa: N802
        return self.fault("QUIT", server) or "221 Bye"

    def fault(self, stage, server):
        fault = self.faults[stage].pop(0) if self.faults.get(stage) else None
        if fault == "drop":
            server.transport.abort()
        return fault


class _Session(SMTP):
    async def smtp_DATA(self, arg):  # noqa: N802
        if fault := self.event_handler.fault("DATA", self):
            return await self.push(fault)
        return await super().smtp_DATA(arg)


class _Controller(Controller):
    def factory(self):
        return _Session(self.handler, **self.SMTP_kwargs)


@contextmanager
def serving(scheme="smtp://", **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = MailServer()
    server.url = f"{scheme}127.0.0.1:{port}"
    controller = _Controller(server, "127.0.0.1", port, server_hostname="localhost", **options)
    controller.start()
    try:
        yield server
    finally:
        controller.stop()
