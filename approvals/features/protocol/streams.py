"""Following a run or a thread. Frames may be lost, so the outcome comes from the tables."""

import json
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import replace
from uuid import UUID

from approvals.accounts.actors import Actor, valid_token
from approvals.api.auth import ApiRequest
from approvals.db.frames import GAP, Frame
from approvals.domain.errors import Refusal
from approvals.domain.states import Channel, RunStatus, StreamMode
from approvals.features.protocol.remote_calls import note_pause
from approvals.features.protocol.requests import Client
from approvals.features.protocol.resources import error_of, flat, pauses_of, with_interrupts
from approvals.features.protocol.sightings import note_sent
from approvals.features.protocol.states import States
from approvals.features.protocol.thread_queries import SeenThread, get_thread, sees_all_of
from approvals.models import Run
from approvals.reviews.runs import services as runs
from approvals.reviews.runs.queries import get_run
from approvals.web.streams import Stream, event
from sayso_client.shared.values import Json, JsonObject

_HAS_OUTPUT = (RunStatus.WAITING, RunStatus.SUCCEEDED)


class Following(Stream):
    def __init__(self, request: ApiRequest, thread_id: str, modes: Collection[str]) -> None:
        self.modes, self.client = {*modes}, Client.of(request)
        self._values: int | None = None
        """The hash of the last that were sent, which may be megabytes."""
        super().__init__(thread_id)

    @abstractmethod
    def read(self, actor: Actor) -> None: ...

    def wants(self, frame: Frame) -> bool:
        is_nested = "|" in frame.event and StreamMode.SUBGRAPHS not in self.modes
        return (frame.mode in self.modes and not is_nested) or frame.mode == GAP

    def hear(self, frame: Frame) -> None:
        self.unsent.append(event(frame.event, frame.data))
        self._values = hash(frame.data) if frame.event == StreamMode.VALUES else self._values

    def look(self) -> None:
        try:
            token = valid_token(self.client.token)
            actor = Actor(Channel.API, user=token.user, agent=token.agent)
            self.client = replace(self.client, actor=actor)
            self.read(actor)
        except Refusal as refusal:
            self.fail({"error": type(refusal).__name__, "message": str(refusal)})
            self.is_over = True

    def say(self, name: str, data: Json) -> None:
        self.unsent.append(event(name, json.dumps(data)))

    def fail(self, error: JsonObject) -> None:
        self.say("error", error)

    def begin(self, run_id: object) -> None:
        self.unsent.append("id: 0\n")  # Without one, the Python client warns when it reconnects.
        self.say("metadata", {"run_id": str(run_id), "attempt": 1})

    def say_values(self, values: Json) -> None:
        is_wanted = StreamMode.VALUES in self.modes and values is not None
        if is_wanted and hash(text := json.dumps(values)) != self._values:
            self._values = hash(text)
            self.unsent.append(event(StreamMode.VALUES, text))

    def interrupts_of(self, run: Run) -> list[JsonObject]:
        return flat(pauses_of(run, self.client))

    def is_outdated(self, run: Run) -> bool:
        if self.is_overtaken():
            return True
        # It may have been decided between the reading of the run and that of its reviews.
        return run.is_unfinished and get_run(self.client.actor, run.id).status != run.status

    def say_outcome(self, run: Run, interrupts: list[JsonObject]) -> None:
        if self.modes & {StreamMode.VALUES, StreamMode.UPDATES}:
            note_sent(self.client, interrupts)
        self.say_values(run.state if run.status in _HAS_OUTPUT else None)
        if self.client.is_a_page and run.status not in _HAS_OUTPUT:
            # Or the page would keep showing the last interrupt that it was sent.
            self.say_values(States(self.client, run.thread_id).values())
        if interrupts and StreamMode.UPDATES in self.modes:
            self.say(StreamMode.UPDATES, {"__interrupt__": interrupts})
        if interrupts:
            self.say_values(with_interrupts(run.state, interrupts))
        if error := error_of(run):
            self.fail(error)


class RunStream(Following):
    """It ends where LangGraph's would: at the run's next pause, or its end.

    A page's stays open through a pause that is someone else's, and so goes on by itself.
    """

    run_id: UUID | None = None
    is_a_remote_call = False
    _told: Json = None

    def follow(self, run: Run) -> None:
        self.run_id = run.id
        self.listener.is_stale |= not run.is_busy
        self.begin(run.id)

    def hear(self, frame: Frame) -> None:
        if frame.run == str(self.run_id):
            self._take_back_interrupts()
            super().hear(frame)

    def read(self, actor: Actor) -> None:
        assert self.run_id is not None
        if (run := get_run(actor, self.run_id)).is_busy:
            return
        interrupts = self.interrupts_of(run)
        if self.is_outdated(run) or (interrupts and self._told == interrupts):
            return
        self._take_back_interrupts()
        if self.is_a_remote_call and interrupts:
            note_pause(run)
        if self.is_a_remote_call and run.status == RunStatus.CANCELLED:
            # The outer graph would take silence for a result.
            self.fail({"error": "Cancelled", "message": "The run was cancelled."})
        else:
            self.say_outcome(run, interrupts)
        self.is_over = not self.stays_through(interrupts)
        self._told = interrupts

    def _take_back_interrupts(self) -> None:
        """`useStream` keeps those of one stream, until it is told null."""
        if self._told:
            self._told = None
            self.say_values({"__interrupt__": None})

    def stays_through(self, interrupts: list[JsonObject]) -> bool:
        is_theirs = any("reviews" in each and "status" not in each for each in interrupts)
        return self.client.is_a_page and bool(interrupts) and not is_theirs


class Wait(RunStream):
    """The outcome alone, as JSON, which may begin with any amount of white space."""

    content_type, heartbeat = "application/json", "\n"

    def wants(self, frame: Frame) -> bool:
        return False

    def stays_through(self, interrupts: list[JsonObject]) -> bool:
        return False

    def begin(self, run_id: object) -> None:
        self.unsent.append(self.heartbeat)

    def fail(self, error: JsonObject) -> None:
        self.unsent.append(json.dumps({"__error__": error}))

    def say_outcome(self, run: Run, interrupts: list[JsonObject]) -> None:
        if error := error_of(run):
            return self.fail(error)
        note_sent(self.client, interrupts)
        values = {} if run.state is None else run.state
        return self.unsent.append(json.dumps(with_interrupts(values, interrupts)))


class ThreadStream(Following):
    """Every run of a thread, through its pauses, for as long as the client stays."""

    def __init__(self, request: ApiRequest, thread: SeenThread, modes: Collection[str]) -> None:
        self._key, self._begun = thread.row.key, ""
        self._told: object = None
        self._sees_all = sees_all_of(request.auth, thread.row)
        self._seen = {str(thread.run.id)} if thread.run else set()
        self._is_new = True
        super().__init__(request, thread.row.key, modes)
        self.unsent.append(f"id: 0\n{self.heartbeat}")

    def hear(self, frame: Frame) -> None:
        if self._sees_all or frame.run in self._seen:
            self._announce(frame.run)
            self._told = None
            super().hear(frame)

    def read(self, actor: Actor) -> None:
        run = get_thread(actor, self._key).run
        is_first, self._is_new = self._is_new, False
        if run is None:
            return
        self._seen = {str(run.id)}
        if not actor.is_auditor:
            runs.ask_to_stream(run=run, modes=self.modes & {StreamMode.VALUES, StreamMode.UPDATES})
        if run.is_busy:
            self._announce(str(run.id))
            return
        interrupts = self.interrupts_of(run)
        outcome = (run.id, run.status, run.ended_at, [each["id"] for each in interrupts])
        if outcome == self._told or self.is_outdated(run):
            return
        self._told = outcome
        # Whoever comes to a pause is waiting for what follows it. They may also come too late.
        is_news = not (is_first and run.is_unfinished)
        if is_news:
            self._announce(str(run.id))
        self.say_outcome(run, interrupts)
        if is_news:
            self.say("metadata", {"status": "run_done", "run_id": str(run.id)})
        self._begun = ""

    def _announce(self, run_id: str) -> None:
        if self._begun != run_id:
            self._begun = run_id
            self.begin(run_id)
