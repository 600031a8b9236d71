"""The ASGI application: pages and API, static files, and the socket."""

from pathlib import Path
from typing import Any

import allauth.account
import allauth.mfa
import django_htmx
import ninja
from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.signals import request_started
from servestatic import ServeStaticASGI

from approvals import paths, postgres
from approvals.api.problems import problem
from approvals.api.waiting import LongPolls
from approvals.handler import Handler, part, start_of
from approvals.web.sockets import socket_application


def application() -> Any:
    if postgres.is_used():
        request_started.connect(postgres.spare_the_health_check)
    http = ServeStaticASGI(WholeBody(LongPolls(Handler())))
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
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        # With an underscore, a header could pass in Django for the one with a hyphen.
        headers = [(k, v) for k, v in scope["headers"] if b"_" not in k and k != b"content-length"]
        headers.append((b"content-length", b"%d" % len(body)))
        await self.app({**scope, "headers": headers}, replay, send)


async def _refuse(send: Any) -> None:
    limit = settings.SAYSO_MAX_BODY_BYTES
    refusal = problem(413, f"A request's body may have at most {limit:,} bytes.")
    await send(start_of(refusal))
    await send(part(refusal.content))
