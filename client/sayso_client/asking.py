"""The client's side of each exchange with the server, as plans."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, TypedDict
from uuid import uuid4

import httpx

from sayso_client.attachments import Attachment
from sayso_client.errors import Expired, NotDone, Rejected, SaysoError, SentBack, Withdrawn
from sayso_client.functions import Invocation, is_one_of
from sayso_client.plans import Plan
from sayso_client.shared import secrets
from sayso_client.shared.values import Json, JsonObject, jsonable, require_whole

logger = logging.getLogger(__name__)

WAIT_SECONDS = 50
"""Each long poll, kept below the minute after which proxies give up."""
_REFUSALS = {"rejected": Rejected, "expired": Expired, "withdrawn": Withdrawn}
_SIGNALS = {("pydantic_ai", name) for name in ("ModelRetry", "ToolFailed", "ApprovalRequired")}
"""How a tool tells its framework that it will not do this call. The framework waits to hear it."""


class Terms(TypedDict, total=False):
    summary: str
    """One line for people, such as "Pay {amount} to {payee}"."""
    description: str
    schema: JsonObject
    requester: str
    model: str
    expires_in: timedelta | float | str
    metadata: JsonObject
    messages: Sequence[Any]
    files: Sequence[Attachment]
    revises: str
    """The id of the review that was sent back, and that this answers."""
    key: str
    """Asking again under the same key, even from a new process, waits for the same review."""


@dataclass(frozen=True)
class Approval:
    id: str
    args: JsonObject
    """As approved, with any edits."""
    edited: bool
    approvers: list[str]


@dataclass(frozen=True)
class Send:
    method: str
    path: str
    body: Json = None
    key: str | None = None


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Act:
    """Call the user's function."""

    function: Callable[[], Any]
    key: str
    is_async: bool


@dataclass(frozen=True)
class Asking:
    patience: float

    def ask(self, name: str, args: JsonObject, terms: Terms) -> Plan[Approval]:
        schema = secrets.marked_in(args, terms.get("schema"))
        body = {"name": name, "args": secrets.revealed(args, schema)}
        review = yield from self.post(body | ({"schema": schema} if schema else {}), terms)
        review = granted((yield from self.wait(review)))
        votes = (d for d in review["decisions"] if d["revision"] == review["revision"])
        counted = (vote["user"] for vote in votes if vote["user"] and vote.get("counts", True))
        approvers = list(dict.fromkeys(counted))
        return Approval(review["id"], review["args"], was_edited(review), approvers)

    def question(self, name: str, value: Json, terms: Terms) -> Plan[Json]:
        review = yield from self.post({"kind": "question", "name": name, "value": value}, terms)
        return granted((yield from self.wait(review)))["decisions"][-1]["value"]

    def carry_out(
        self, call: Invocation, terms: Terms, report_within: float | None, *, wait: float | None
    ) -> Plan[Any]:
        """Ask, claim, act with the approved arguments, and report.

        After an unclear end, a person has `wait` seconds to say what happened. None is no limit.
        """
        review = yield from self.post(call.body, terms)
        while True:
            effect, call.title = yield from self._claim(review, report_within)
            body = partial(call.run, effect["args"])
            try:
                result = yield Act(body, effect["idempotency_key"], call.action.is_async)
            except (Exception, asyncio.CancelledError) as error:
                outcome = "failed" if _says_not_done(error) else "unknown"
                words = f"{type(error).__name__}: {error}"[:2_000]
                status = yield from self._report(effect, outcome, error=words)
                is_urgent = isinstance(error, asyncio.CancelledError) or _is_signal(error)
                if status != "unknown" or is_urgent:
                    raise
                said = yield from self._resolved(effect, wait)
                if said.get("resolution") == "retry":
                    continue
                if said.get("resolution") == "happened":
                    return said["result"]
                if isinstance(error, NotDone):  # Its caller would think it safe to call again.
                    why = "This try did nothing, but an earlier try may have."
                    raise SaysoError(why) from error
                raise
            yield from self._report(effect, "succeeded", result=result)
            return result

    def _resolved(self, effect: JsonObject, wait: float | None) -> Plan[JsonObject]:
        """Give the effect once a person has spoken, or nothing. Its own error must not be lost."""
        deadline = time.monotonic() + (math.inf if wait is None else wait)
        with suppress(SaysoError):
            while (left := min(deadline - time.monotonic(), WAIT_SECONDS)) > 0:
                now = yield from self._send(Send("GET", f"/effects/{effect['id']}?wait={left:.3f}"))
                if now["status"] != "unknown":
                    return now
        return {}

    def post(self, body: JsonObject, terms: Terms) -> Plan[JsonObject]:
        given: JsonObject = dict(terms)
        key = given.pop("key", None) or str(uuid4())
        if isinstance(given.get("expires_in"), timedelta):
            given["expires_in"] = given["expires_in"].total_seconds()
        require_whole(jsonable(body))
        return (yield from self._send(Send("POST", "/reviews", {**given, **body}, key)))

    def wait(self, review: JsonObject) -> Plan[JsonObject]:
        while review["status"] == "pending":
            path = f"/reviews/{review['id']}?wait={WAIT_SECONDS}"
            review = yield from self._send(Send("GET", path))
        return review

    def _claim(
        self, review: JsonObject, report_within: float | None
    ) -> Plan[tuple[JsonObject, str]]:
        """Give the effect that has been started, and the title of what was approved."""
        path = f"/reviews/{review['id']}"
        while True:
            try:
                review = granted((yield from self.wait(review)))
            except asyncio.CancelledError:
                # Nobody should be asked to approve what nothing is waiting to do.
                with suppress(httpx.TransportError):
                    yield Send("POST", f"{path}/withdraw")
                raise
            # Under one key, so that a claim whose answer was lost is not taken for a second.
            claim = Send("POST", f"{path}/claim", {"report_within": report_within}, str(uuid4()))
            try:
                effect = yield from self._send(claim)
            except SaysoError as error:
                if error.status != httpx.codes.CONFLICT:
                    raise
                review = yield from self._send(Send("GET", path))
                if review["status"] == "approved":
                    raise
                continue  # The approval stopped counting, and it is being asked again.
            if effect["status"] != "started":
                raise SaysoError("The claim's answer came too late, so a person has been asked.")
            return effect, review["summary"]

    def _report(self, effect: JsonObject, outcome: str, **details: Any) -> Plan[str]:
        """Give the effect's status. The act is done, so nothing here may raise over its result."""
        bare = {"outcome": outcome, "start": effect["start"]}
        for body in ({**bare, **details}, bare):
            try:
                now = yield from self._send(Send("POST", f"/effects/{effect['id']}/report", body))
            except SaysoError as error:
                if error.status in (413, 422):
                    continue  # The outcome still counts, without a result that does not fit.
                logger.warning(
                    "Effect %s could not be reported, and will be unknown.", effect["id"]
                )
                break
            return str(now["status"])
        return outcome if effect["start"] == 1 else "unknown"

    def _send(self, send: Send) -> Plan[JsonObject]:
        """Every request here is safe to repeat, so an outage is waited out."""
        send = Send(send.method, send.path, jsonable(send.body), send.key)
        deadline, pause = None, 0.1
        while True:
            try:
                response: httpx.Response = yield send
            except httpx.TransportError as error:
                trouble, asked = SaysoError(f"Sayso could not be reached: {error!r}"), ""
            else:
                if response.is_success:
                    answer: JsonObject = response.json()
                    return answer
                trouble, asked = refusal_in(response), response.headers.get("Retry-After", "")
                if not (asked or response.is_server_error):
                    raise trouble
            deadline = deadline or time.monotonic() + self.patience
            if (left := deadline - time.monotonic()) <= 0:
                raise trouble
            seconds = int(asked) if asked.isdecimal() else pause * random.uniform(1, 2)
            yield Sleep(min(seconds, left))
            pause = min(pause * 2, 2)


def _is_signal(error: BaseException) -> bool:
    return is_one_of(_SIGNALS, type(error))


def _says_not_done(error: BaseException) -> bool:
    """A signal that stands for another error, such as a timeout, is as unclear as that one."""
    if _is_signal(error):
        cause = error.__cause__ or error.__context__
        return cause is None or _says_not_done(cause)
    return isinstance(error, NotDone)


def was_edited(review: JsonObject) -> bool:
    return any(decision["type"] == "edit" for decision in review["decisions"])


def granted(review: JsonObject) -> JsonObject:
    if refusal := SentBack if review.get("sent_back") else _REFUSALS.get(review["status"]):
        has_reason = review["decisions"] and refusal is not Withdrawn
        raise refusal(review["id"], review["decisions"][-1]["message"] if has_reason else "")
    return review


def refusal_in(response: httpx.Response) -> SaysoError:
    is_problem = response.headers.get("Content-Type") == "application/problem+json"
    detail = response.json()["detail"] if is_problem else f"HTTP {response.status_code}"
    return SaysoError(detail, response.status_code)
