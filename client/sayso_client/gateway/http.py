"""Serving several gateways over HTTP, each at `/NAME`, to callers that bring their own tokens."""

from collections.abc import Mapping

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from sayso_client.errors import SaysoError
from sayso_client.gateway import results
from sayso_client.gateway.sayso import Caller, is_outage
from sayso_client.gateway.server import Gateway
from sayso_client.gateway.upstream import Unreachable
from sayso_client.shared import values

_MOST_BYTES = 4 * 1024 * 1024


class App:
    def __init__(self, gateways: Mapping[str, Gateway]) -> None:
        self._gateways = gateways
        self.managers = {
            name: StreamableHTTPSessionManager(each, max_request_body_size=_MOST_BYTES)
            for name, each in gateways.items()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path"].strip("/")
        scheme, _, token = Headers(scope=scope).get("authorization", "").strip().partition(" ")
        try:
            if name not in self._gateways:
                raise SaysoError("There is no such server here.", 404)
            if scheme.lower() != "bearer" or not (token := token.strip()).isascii():
                raise SaysoError(
                    "Send an agent's Sayso token as `Authorization: Bearer TOKEN`.", 403
                )
            await _verify(self._gateways[name], token)
        except SaysoError as error:
            return await (await _refusal(error, receive))(scope, receive, send)

        # A client of the older revision that hangs up is not taken to have cancelled anything.
        gone = anyio.Event()

        async def watched() -> Message:
            message = await receive()
            if message["type"] == "http.disconnect":
                gone.set()
            return message

        try:
            marked = {**scope, "sayso_token": token, "sayso_gone": gone}
            await self.managers[name].handle_request(marked, watched, send)
        finally:
            gone.set()


async def _verify(gateway: Gateway, token: str) -> None:
    agent = (await Caller(gateway.sayso, token).get("/gateway/caller"))["agent"]
    if (agents := gateway.upstream.config.agents) is not None and agent not in agents:
        raise SaysoError(f"The agent {agent} may not use this server.", 403)
    try:
        await gateway.start()  # It may have been down when the gateway started.
    except Unreachable as error:
        raise SaysoError(error.message, 503) from None


async def _refusal(error: SaysoError, receive: Receive) -> JSONResponse:
    """Never a 401, at which clients start to sign in. A model is told in a tool's result."""
    request = await _request(receive)
    answer = {"jsonrpc": "2.0", "id": request.get("id")}
    if request.get("method") == "tools/call":
        result = results.without_sayso(error)
        said = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return JSONResponse(answer | {"result": said})
    status = 503 if is_outage(error) else 404 if error.status == 404 else 403
    return JSONResponse(answer | {"error": {"code": -32000, "message": str(error)}}, status)


async def _request(receive: Receive) -> values.JsonObject:
    body, message = b"", {"more_body": True}
    while message.get("more_body") and len(body) <= _MOST_BYTES:
        body += (message := dict(await receive())).get("body", b"")
    try:
        request = values.loads(body)
    except ValueError:
        return {}
    return request if isinstance(request, dict) else {}
