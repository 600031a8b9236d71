"""Live updates for a project that runs under ASGI: `application = with_socket(application)`."""

from functools import cache
from typing import Any

from approvals.db import relay


def with_socket(application: Any) -> Any:
    """Add Sayso's socket, and let streams and `?wait=` hold no thread. All else passes through."""
    # Imported late, because a project's asgi.py imports this before it has set Django up.
    from approvals.api.long_polls import LongPolls
    from approvals.web.sockets import SocketRouter
    from approvals.web.streams import Streams

    live = SocketRouter(LongPolls(Streams(application)))
    start_relay = cache(relay.start)

    async def served(scope: Any, receive: Any, send: Any) -> None:
        start_relay(on_sqlite_too=True)  # Not before, since a server may fork after loading this.
        await live(scope, receive, send)

    return served
