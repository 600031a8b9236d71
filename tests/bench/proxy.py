"""A loopback proxy that puts PostgreSQL further away, and notes the statements that pass."""

import asyncio
import threading
from contextlib import AbstractContextManager

import uvloop


class Proxy(AbstractContextManager):
    def __init__(self, cluster):
        self.round_trip, self.statements = 0, None
        self._cluster, self._loop = cluster, uvloop.new_event_loop()
        listening = self._loop.create_server(lambda: _Client(self), "127.0.0.1", 0)
        self.port = self._loop.run_until_complete(listening).sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def new_database(self):
        return self._cluster.new_database().replace(f":{self._cluster.port}/", f":{self.port}/")

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._loop.stop)


class _Server(asyncio.Protocol):
    def __init__(self, client):
        self.client = client

    def data_received(self, data):
        self.client.later(self.client.transport, data)

    def connection_lost(self, error):
        self.client.later(self.client.transport, None)


class _Client(asyncio.Protocol):
    """All of the delay is on the way back, since the loop's timers count whole milliseconds."""

    def __init__(self, proxy):
        self.proxy, self.waiting, self.prepared, self.unread = proxy, [], {}, b""

    def connection_made(self, transport):
        async def connect():
            self.server, _ = await loop.create_connection(
                lambda: _Server(self), "127.0.0.1", self.proxy._cluster.port
            )
            self.server.write(self.early)

        self.transport, self.server, self.early = transport, None, b""
        loop = asyncio.get_running_loop()
        self.connecting = loop.create_task(connect())

    def data_received(self, data):
        if self.server:
            self.server.write(data)
        else:
            self.early += data
        if self.unread or data[0]:  # What opens a connection has no type.
            self.note(data)

    def connection_lost(self, error):
        if self.server:
            self.server.close()

    def later(self, transport, data):
        def send():
            if (first := self.waiting.pop(0)) is None:
                transport.close()
            elif not transport.is_closing():
                transport.write(first)

        self.waiting.append(data)
        asyncio.get_running_loop().call_later(self.proxy.round_trip, send)

    def note(self, data):
        self.unread += data
        while len(self.unread) > 4 and len(self.unread) > (
            size := int.from_bytes(self.unread[1:5])
        ):
            kind, fields = self.unread[:1], self.unread[5 : size + 1].split(b"\0", 2)
            self.unread = self.unread[size + 1 :]
            if kind == b"P":
                self.prepared[fields[0]] = fields[1]
            elif kind in b"QB" and self.proxy.statements is not None:
                self.proxy.statements.append(
                    fields[0] if kind == b"Q" else self.prepared[fields[1]]
                )
