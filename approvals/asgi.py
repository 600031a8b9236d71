"""The ASGI application: pages and API, static files, and the socket."""

from pathlib import Path
from typing import Any

import allauth.account
import allauth.mfa
import django_htmx
import ninja
from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application
from servestatic import ServeStaticASGI

from approvals import paths, postgres
from approvals.api.problems import problem
from approvals.api.waiting import LongPolls
from approvals.web.sockets import socket_application

_THREADS = 8
"""Each keeps one database connection. Under ASGI, Django would open both anew for every request."""


def application() -> Any:
    django: Any = get_wsgi_application()
    if postgres.is_used():
        request_started.connect(postgres.spare_the_health_check)
    http = ServeStaticASGI(WholeBody(LongPolls(WSGIMiddleware(django, workers=_THREADS))))
    vendored = (
        Path(package.__path__[0], "static")
        for package in (allauth.account, allauth.mfa, django_htmx, ninja)
    )
    for folder in (paths.STATIC, *vendored):
        http.add_files(folder, prefix=settings.STATIC_URL)
    return ProtocolTypeRouter({"http": http, "websocket": socket_application()})


class WholeBody:
    """Reads the body first, so that a slow caller holds no thread, and refuses a large one."""

    def __init__(self, app: Any) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        body, has_more = bytearray(), True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > settings.SAYSO_MAX_BODY_BYTES:
                await _refuse(send)
                return
        unread = [{"type": "http.request", "body": bytes(body)}] if body else []

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        # With an underscore, a header would pass in WSGI for the one with a hyphen.
        headers = [(k, v) for k, v in scope["headers"] if b"_" not in k and k != b"content-length"]
        headers.append((b"content-length", b"%d" % len(body)))
        await self.app({**scope, "headers": headers}, replay, send)


async def _refuse(send: Any) -> None:
    limit = settings.SAYSO_MAX_BODY_BYTES
    refusal = problem(413, f"A request's body may have at most {limit:,} bytes.")
    headers = [(name.encode(), value.encode()) for name, value in refusal.items()]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.content})
