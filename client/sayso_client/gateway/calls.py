"""One call of a tool: ask, hold, claim, run and report."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

import anyio
from mcp import Client, MCPError, types
from mcp.server.session import ServerSession

from sayso_client.errors import SaysoError
from sayso_client.gateway import results
from sayso_client.gateway.sayso import Caller, is_outage
from sayso_client.gateway.upstream import Upstream
from sayso_client.shared import secrets
from sayso_client.shared.values import JsonObject

logger = logging.getLogger(__name__)

_LEASE = 15
"""Seconds of silence after which Sayso takes the gateway for dead, and the outcome for unknown."""
_PROGRESS_EVERY = 10
_SECONDS_TO_REPORT = 20
_SAID_BEFORE_RUNNING = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.INVALID_REQUEST)


@dataclass
class ToolCall:
    upstream: Upstream
    caller: Caller
    session: ServerSession
    is_connected: Callable[[], bool]
    tool: str
    action: str
    """Its name in Sayso."""
    args: JsonObject
    ended: str = ""
    """The review's id, once the result says how the call has ended for good."""
    _ticks: int = field(default=0, init=False)

    async def result(self, *, hold: float, heard: list[str]) -> types.CallToolResult:
        deadline, call = anyio.current_time() + hold, None
        while self.is_connected():
            try:
                # Asked anew each time, since the tool may change while its call is held.
                call = await self._post(heard)
                if result := await self._advance(call, deadline):
                    return result
            except MCPError as error:
                return results.not_run(self._hidden(error.message))
            except SaysoError as error:
                if call is None or not is_outage(error) or anyio.current_time() > deadline:
                    if call and call["effect"]:
                        return results.unknown(self._url(call))
                    return results.without_sayso(error)
                await anyio.sleep(1)  # Sayso may be restarting.
        return results.not_run("Its caller has gone.")

    async def _post(self, heard: list[str]) -> JsonObject:
        tool = next((each for each in await self.upstream.tools() if each.name == self.tool), None)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {self.tool}.")
        body = {"server": self.upstream.identity, "tool": described(tool, self.action)}
        return await self.caller.post("/gateway/calls", body | {"args": self.args, "heard": heard})

    async def _advance(self, call: JsonObject, deadline: float) -> types.CallToolResult | None:
        """Give None where Sayso should be asked again."""
        review, effect, url = call["review"], call["effect"], self._url(call)
        if review["status"] == "pending":
            if anyio.current_time() >= deadline:
                return results.not_yet(url)
            await self._hold(review, url, deadline)
            return None
        if review["status"] != "approved":
            self.ended = review["id"]
            return results.refusal(review)
        if effect is None or effect["resolution"] == "retry":
            return await self._claim(call)
        if effect["status"] == "unknown":
            return results.unknown(url)
        if effect["status"] == "started":
            if anyio.current_time() >= deadline:
                return results.still_running(url)
            return await self._follow(call, deadline)
        self.ended = review["id"]
        return results.recorded(effect, review)

    async def _hold(self, review: JsonObject, url: str, deadline: float) -> None:
        while review["status"] == "pending" and (left := deadline - anyio.current_time()) > 0:
            if not self.is_connected():
                return
            self._ticks += 1
            await self.session.report_progress(self._ticks, None, f"Waiting for approval: {url}")
            review = await self.caller.wait(f"/reviews/{review['id']}", min(left, _PROGRESS_EVERY))

    async def _follow(self, call: JsonObject, deadline: float) -> types.CallToolResult | None:
        """Its twin is running it. By its id, since the twin's caller may hear the result first."""
        while call["effect"]["status"] == "started" and anyio.current_time() < deadline:
            await anyio.sleep(0.2)
            call = await self.caller.get(f"/gateway/calls/{call['review']['id']}")
        return await self._advance(call, deadline)

    async def _claim(self, call: JsonObject) -> types.CallToolResult | None:
        review, client = call["review"], await self.upstream.client()
        await anyio.lowlevel.checkpoint()
        if not self.is_connected():
            return None
        # From here on, a caller that leaves cannot keep the outcome from being recorded.
        with anyio.CancelScope(shield=True):
            path, lease = f"/reviews/{review['id']}/claim", {"report_within": _LEASE}
            try:
                effect = await self.caller.post(path, lease, key=str(uuid4()), patience=3)
            except SaysoError as error:
                now = await self.caller.get(f"/gateway/calls/{review['id']}")
                if (now["review"]["status"], now["effect"]) == ("approved", call["effect"]):
                    raise error  # As when the agent is paused. Anything else is news to act on.
                return None
            if effect["status"] == "started":
                return await self._run(client, call, effect)
        return None

    async def _run(
        self, client: Client, call: JsonObject, effect: JsonObject
    ) -> types.CallToolResult:
        review, result, why = call["review"], None, ""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_alive, review["id"])
            try:
                result = await client.session.call_tool(
                    self.tool, effect["args"], progress_callback=self._pass_on_progress
                )
            except Exception as error:
                why = self._hidden(f"{type(error).__name__}: {error}")[:2_000]
                if isinstance(error, MCPError) and error.code in _SAID_BEFORE_RUNNING:
                    result = results.error(why)
            tasks.cancel_scope.cancel()
        status = await self._report(effect, result, why)
        if result is None or status == "unknown":
            return results.unknown(self._url(call))
        self.ended = review["id"] if status else ""
        return results.with_edit(result, review)

    async def _report(
        self, effect: JsonObject, result: types.CallToolResult | None, why: str
    ) -> str:
        """Give the effect's status, or nothing if Sayso could not be told."""
        outcome = "unknown" if result is None else "failed" if result.is_error else "succeeded"
        bare = {"outcome": outcome, "start": effect["start"], "error": why}
        kept = result and result.model_dump(
            mode="json", by_alias=True, exclude_none=True, include={"content", "structured_content"}
        )
        path = f"/effects/{effect['id']}/report"
        for details in ({"result": kept}, {"error": "Its result was too large to keep."}):
            try:
                now = await self.caller.post(path, bare | details, patience=_SECONDS_TO_REPORT)
                return str(now["status"])
            except SaysoError as error:
                if error.status not in (413, 422):
                    break
        logger.warning("Effect %s could not be reported, and will be unknown.", effect["id"])
        return ""

    async def _keep_alive(self, review_id: str) -> None:
        path = f"/gateway/calls/{review_id}/alive"
        while True:
            await anyio.sleep(_LEASE / 3)
            with suppress(SaysoError):
                await self.caller.post(path, {"report_within": _LEASE})

    async def _pass_on_progress(
        self, progress: float, total: float | None, message: str | None
    ) -> None:
        """Progress may only go up, so the tool's comes on top of that of the wait."""
        with suppress(Exception):  # Its caller may have gone.
            await self.session.report_progress(
                self._ticks + progress, total and self._ticks + total, message
            )

    def _url(self, call: JsonObject) -> str:
        url: str = call["url"]
        return url if "://" in url else f"{self.caller.sayso.url}/reviews/{call['review']['id']}/"

    def _hidden(self, text: str) -> str:
        return str(secrets.redacted(text, self.upstream.config.credentials))


def described(tool: types.Tool, name: str) -> JsonObject:
    parts = {"description", "input_schema", "annotations"}
    listed = tool.model_dump(mode="json", by_alias=True, exclude_none=True, include=parts)
    return listed | {"name": name}
