"""A thread as the events of `threads.stream()`.

A client opens several of these streams, and takes an event once by its id. So whatever is read
from the tables has an id that is the same on all of them.
"""

import json
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from uuid import uuid4

from approvals.accounts.actors import Actor
from approvals.api.auth import ApiRequest
from approvals.db.frames import Frame, Listener
from approvals.domain.errors import NotFound
from approvals.domain.evidence import messages as reading
from approvals.domain.states import RunStatus, StreamMode
from approvals.features.protocol.resources import error_of, with_interrupts
from approvals.features.protocol.sightings import note_sent
from approvals.features.protocol.states import States
from approvals.features.protocol.streams import Following
from approvals.features.protocol.thread_queries import sees_all_of
from approvals.models import Decision, Run
from approvals.reviews.runs import services as runs
from sayso_client.shared.values import Json, JsonObject, digest

MODES = (StreamMode.VALUES, StreamMode.MESSAGES_TUPLE, StreamMode.CUSTOM)
_CHANNELS = dict(zip(MODES, ("values", "messages", "custom"), strict=True))
_SECONDS_TO_CONNECT = 2
_first_words: dict[str, Listener] = {}


def keep_what_comes_first(thread_id: str) -> None:
    """A client starts a run and only then connects, by when a model may have begun to speak."""
    listener = _first_words[thread_id] = Listener(thread_id, lambda frame: frame.mode in MODES)

    def forget() -> None:
        if _first_words.get(thread_id) is listener:
            _first_words.pop(thread_id, None)

    (timer := threading.Timer(_SECONDS_TO_CONNECT, forget)).daemon = True
    timer.start()


class EventStream(Following):
    def __init__(self, request: ApiRequest, thread_id: str, channels: Collection[str]) -> None:
        self._key, self._channels = thread_id, {each.partition(":")[0] for each in channels}
        self._messages, self._said = MessageEvents(), set[str]()
        self._run, self._sees_all, self._asked = "", False, set[str]()
        self._is_idle, self._unchecked = True, deque[Frame](maxlen=10_000)
        """Frames that wait until the tables say whose run has begun."""
        modes = [mode for mode, channel in _CHANNELS.items() if channel in self._channels]
        super().__init__(request, thread_id, modes)
        self.unsent.append(self.heartbeat)

    def begin_with_the_state(self) -> None:
        early = _first_words.pop(self._key, None) if "messages" in self._channels else None
        if early:
            self.listener.close()
            self.listener, early.wants = early, self.wants
        self.catch_up()

    def hear(self, frame: Frame) -> None:
        if self._is_idle:
            self.listener.is_stale = True
            self._unchecked.append(frame)
        else:
            self._pass_on(frame)

    def _pass_on(self, frame: Frame) -> None:
        if not (frame.mode in self.modes and (self._sees_all or frame.run == self._run)):
            return
        data = json.loads(frame.data)
        if frame.mode == StreamMode.MESSAGES_TUPLE:
            for each in self._messages.of(data[0]):
                self._tell("messages", each, node=data[1].get("langgraph_node"))
        else:
            self._tell(frame.mode, {"payload": data} if frame.mode == StreamMode.CUSTOM else data)

    def fail(self, error: JsonObject) -> None:
        self._tell("lifecycle", {"event": "failed", "error": error["message"]})

    def read(self, actor: Actor) -> None:
        try:
            thread = States(self.client, self._key)
        except NotFound:  # A client may listen before it starts the thread's first run.
            self._sees_all, self._is_idle = False, True
            self._unchecked.clear()
            return
        self._sees_all = sees_all_of(actor, thread.row)
        if (run := thread.run) is None:
            return
        self._run, self._is_idle = str(run.id), not run.is_busy
        if not actor.is_auditor:
            runs.ask_to_stream(run=run, modes=self.modes)
        interrupts = self.interrupts_of(run)
        # A run keeps its id through its pauses, and a client expects each decision to start one.
        leg = f"{run.id}:{Decision.objects.filter(review__run=run).exclude(user=None).count()}"
        if gone := self._asked - {each["id"] for each in interrupts}:
            self._tell("input.answered", {"interrupt_ids": sorted(gone)})
            self._asked -= gone
        self._tell_once(leg, "lifecycle", {"event": "running"})
        while self._unchecked:
            self._pass_on(self._unchecked.popleft())
        if not (run.is_busy or self.is_outdated(run)):
            mark = f"{leg}:{digest(interrupts)}:{run.ended_at}"
            self._tell_outcome(thread, run, interrupts, mark)

    def _tell_outcome(
        self, thread: States, run: Run, interrupts: list[JsonObject], mark: str
    ) -> None:
        if mark in self._said:
            return
        self._said.add(mark)
        for each in self._messages.finish():
            self._tell("messages", each)
        if "values" in self._channels:
            values = with_interrupts(thread.values(), interrupts)
            # The hook keeps an interrupt that someone else answered. A page can tell from this.
            is_for_a_hook = self.client.is_a_page and isinstance(values, dict)
            self._tell("values", {"__interrupt__": []} | values if is_for_a_hook else values)
        for each in interrupts:
            asked = {"interrupt_id": each["id"], "payload": each["value"]}
            self._tell_once(mark, "input.requested", asked)
            self._asked.add(each["id"])
        if "input" in self._channels:
            note_sent(self.client, interrupts, as_event=True)
        if error := error_of(run):
            ended = {"event": "failed", "error": error["message"]}
        else:
            ended = {"event": "interrupted" if run.status == RunStatus.WAITING else "completed"}
        self._tell_once(mark, "lifecycle", ended)

    def _tell_once(self, mark: str, method: str, data: Json) -> None:
        if (key := digest([mark, method, data])) not in self._said:
            self._said.add(key)
            self._tell(method, data, key)

    def _tell(self, method: str, data: Json, key: str = "", node: str | None = None) -> None:
        if method.partition(".")[0] not in self._channels:
            return
        params = {"namespace": [], "timestamp": int(time.time() * 1000), "data": data}
        params |= {"node": node} if node else {}
        said = {"type": "event", "event_id": key or uuid4().hex, "method": method, "params": params}
        self.say(method, said)


class MessageEvents:
    """A model's tokens, as the events of the `messages` channel. The state brings all the rest.

    One message is open at a time, since its later events do not name it.
    """

    def __init__(self) -> None:
        self._id: str | None = None
        self._text: list[str] = []

    def of(self, chunk: JsonObject) -> Iterator[JsonObject]:
        if chunk.get("type") != "AIMessageChunk" or self._id not in (None, chunk["id"]):
            return
        if text := "".join(each["text"] for each in reading.read([chunk])):
            if self._id is None:
                self._id = chunk["id"]
                yield {"event": "message-start", "role": "ai", "id": self._id}
                yield _block("start", content={"type": "text", "text": ""})
            self._text.append(text)
            yield _block("delta", delta={"type": "text-delta", "text": text})
        if chunk.get("chunk_position") == "last":
            yield from self.finish()

    def finish(self) -> Iterator[JsonObject]:
        if self._id is not None:
            yield _block("finish", content={"type": "text", "text": "".join(self._text)})
            yield {"event": "message-finish"}
        self._id, self._text = None, []


def _block(stage: str, **parts: JsonObject) -> JsonObject:
    return {"event": f"content-block-{stage}", "index": 0, **parts}
