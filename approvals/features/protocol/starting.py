"""What a client's request for a run comes to: a new run, a fork, or decisions on one that waits."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from uuid import NAMESPACE_OID, uuid4, uuid5

from approvals.accounts.actors import refuse_auditor
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Invalid, NotFound
from approvals.domain.run_inputs import is_reserved
from approvals.features.protocol import echoes, resuming
from approvals.features.protocol.assistants import name_of
from approvals.features.protocol.bodies import Command, NewRun
from approvals.features.protocol.remote_calls import OuterStep, caller_key
from approvals.features.protocol.requests import Client
from approvals.features.protocol.states import States
from approvals.features.protocol.thread_queries import contains
from approvals.models import Checkpoint, Run
from approvals.reviews.forks.services import rewind_thread
from approvals.reviews.runs import services as runs
from approvals.reviews.runs import threads
from approvals.reviews.runs.history import states_at
from approvals.reviews.runs.queries import get_run
from sayso_client.shared.values import JsonObject


@dataclass
class RunRequest:
    client: Client
    body: NewRun
    thread_id: str | None
    modes: Collection[str]

    @cached_property
    def agent(self) -> str:
        return name_of(self.body.assistant_id)

    @cached_property
    def outer_step(self) -> OuterStep | None:
        return OuterStep.of(self.client.actor, self.body, self.agent, self.thread_id)

    def carry_out(self, listen: Callable[[str], object] = lambda key: None) -> Run:
        """`listen` is told the run's thread before the run can say anything."""
        refuse_auditor(self.client.actor)
        if self.outer_step and not self.body.command:
            return self._call(self.outer_step, listen)
        listen(key := self._thread_key())
        thread = self._thread(key)
        if (command := self.body.command) and (command.goto or command.resume is not None):
            return self._obey(command, thread)
        if thread and thread.run and (at := self._earlier_checkpoint(thread)):
            self._require_same_settings(thread.run)
            actor, given = self.client.actor, self.body.input
            if echoes.messages_with_ids(given):
                given = echoes.without_known_messages(given, states_at([at])[at.key])
            return rewind_thread(actor=actor, at=at, graph_input=given, stream_modes=self.modes)
        return self._start(key, thread)

    @write_transaction()
    def _call(self, step: OuterStep, listen: Callable[[str], object]) -> Run:
        if earlier := step.earlier_run():
            listen(earlier.thread_id)
            return get_run(self.client.actor, earlier.id)
        locks.lock("thread", self.thread_id)
        thread = self._thread(key := self._thread_key())
        if thread and thread.run and step.adopt(thread.run, self.body.input):
            listen(key)
            return thread.run
        if thread and thread.run and thread.run.is_unfinished:  # With a call made beside this one.
            key, thread = str(uuid4()), None
        listen(key)
        step.note(run := self._start(key, thread))
        return run

    def _thread_key(self) -> str:
        """A thread is one agent's. `RemoteGraph`s share an id, so each other agent gets its own."""
        if self.thread_id is None:
            return str(uuid4())
        others = Run.objects.filter(thread_id=self.thread_id).exclude(agent__name=self.agent)
        if self.body.if_not_exists == "create" and others.exists():
            parts = [caller_key(self.client.actor), self.agent, self.thread_id]
            return str(uuid5(NAMESPACE_OID, "\n".join(parts)))
        return self.thread_id

    def _thread(self, key: str) -> States | None:
        if self.thread_id is None:
            return None
        try:
            return States(self.client, key)
        except NotFound:
            if self.body.if_not_exists != "create":
                raise
        threads.create_thread(actor=self.client.actor, key=key, metadata={}, may_exist=True)
        return States(self.client, key)

    def _earlier_checkpoint(self, thread: States) -> Checkpoint | None:
        named = self.body.checkpoint_id or self.body.checkpoint.checkpoint_id
        at = thread.checkpoint(named) if named else None
        return None if at == thread.head else at

    def _obey(self, command: Command, thread: States | None) -> Run:
        if not (thread and (run := thread.run)):
            raise Conflict("There is no run on this thread to resume.")
        if self._earlier_checkpoint(thread):
            raise Conflict("The thread has gone on since that checkpoint. Read it again.")
        self._require_same_settings(run)
        if self.body.input and echoes.changed_fields(
            self.body.input, thread.values(), run.agent.state_schema
        ):
            raise Invalid.field("input", "A resume cannot change the state.")
        if not command.goto:
            runs.ask_to_stream(run=run, modes=self.modes)
            resuming.resume_run(client=self.client, run=run, value=command.resume)
        elif run.is_unfinished:
            runs.cancel_run(actor=self.client.actor, run_id=run.id)
        return get_run(self.client.actor, run.id)

    def _start(self, key: str, thread: States | None) -> Run:
        given = self.body.input
        if thread and (run := thread.run) and run.is_unfinished:
            raise Conflict(
                f"This thread has an unfinished run, which takes no input: {run.id}. Wait for it, "
                "cancel it, or decide with command.resume. "
                f"See {self.client.link(run.get_absolute_url())}"
            )
        if thread and thread.run and echoes.messages_with_ids(given):
            given = echoes.without_known_messages(given, thread.values())
        return runs.start_run(
            actor=self.client.actor,
            agent_name=self.agent,
            graph_input=given,
            thread_id=key,
            context=self.body.context,
            config=self._config(),
            stream_modes=self.modes,
        )

    def _require_same_settings(self, run: Run) -> None:
        changes = {
            "assistant_id": self.agent != run.agent.name,
            "config": not contains(run.config, {k: v for k, v in self._config().items() if v}),
            "context": not contains(run.context, self.body.context or {}),
        }
        for field in filter(changes.get, changes):
            raise Invalid.field(field, "A resume or a fork cannot change this, nor the metadata.")

    def _config(self) -> JsonObject:
        config = {name: value for name, value in self.body.config.items() if value is not None}
        for section in ("configurable", "metadata"):
            if isinstance(given := config.get(section), dict):
                config[section] = {k: v for k, v in given.items() if not self._is_bookkeeping(k, v)}
        if self.body.metadata and isinstance(own := config.get("metadata", {}), dict):
            config["metadata"] = own | self.body.metadata
        return config

    def _is_bookkeeping(self, name: str, value: object) -> bool:
        """A `RemoteGraph` sends that of the graph around it, which a run has anew."""
        if self.outer_step and (is_reserved(name) or name in ("assistant_id", "graph_id")):
            return True
        is_the_outer_graphs = name.startswith(("langgraph_", "lc_", "__pregel_", "checkpoint_ns"))
        return is_the_outer_graphs or (name, value) == ("thread_id", self.thread_id)
