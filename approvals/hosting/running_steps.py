"""Watching over each node, `@task` and tool call, in case an answer releases it.

docs/questions.md has the table that this enforces. A run in which nobody has answered a plain
question never goes to the database from here.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn
from uuid import UUID

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Distance, EffectStatus, StepKind
from approvals.hosting import internals, storage
from approvals.hosting.attempt import Attempt, Halt
from approvals.hosting.failures import describe, traceback_of
from approvals.hosting.timeouts import TimeoutGuard
from approvals.models import ReleasedStep
from approvals.reviews.calls import releases, reruns
from approvals.reviews.calls.releases import Clearance, Ending, StepEntry
from approvals.reviews.opening import Place
from sayso_client.errors import NotDone
from sayso_client.shared.values import brief, jsonable

current: ContextVar["RunningStep | None"] = ContextVar("sayso_running_step", default=None)


@dataclass(frozen=True)
class Done:
    """The step must not run again, and this stands for what it returned."""

    output: Any
    is_its_own: bool = False
    """If not, a person gave it."""


class _Skipped(Halt):
    """Ends a step that is done, where its router would take the answer and act once more."""


@dataclass(eq=False)
class RunningStep:
    attempt: Attempt
    task: internals.Task
    scope: str = ""
    """Which call of a `ToolNode` it is, if it is one."""
    parent: "RunningStep | None" = field(default_factory=current.get)

    entry: StepEntry | None = None
    """Set by its gate, unless it only holds other steps."""
    node_name: str = ""
    """What rules call it, if it is a node or a task."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    rows: list[ReleasedStep] = field(default_factory=list)
    is_repeatable: bool = False
    is_langchains_own: bool = False
    is_retried_whole: bool = False
    """Whether it is a subgraph whose retry policy or handler would repeat any step inside it."""
    missed_outputs: Sequence[ReleasedStep] = ()
    """The steps for want of whose output it may have been chosen."""
    own_key: str = ""
    """If it is an effect in its own right, the key that that effect waits under."""
    paused_on: set[str] = field(default_factory=set)
    """The ids of the interrupts that have been raised inside it."""
    timeout_guard: TimeoutGuard = field(default_factory=TimeoutGuard)
    _is_done: bool = False
    _ending: Ending = field(default_factory=lambda: Ending(EffectStatus.SUCCEEDED))

    @cached_property
    def key(self) -> str:
        own = self.scope or self.task.namespace.rpartition("|")[2]
        return f"{self.parent.key}{reruns.INSIDE}{own}" if self.parent else own

    def and_around(self) -> Iterator["RunningStep"]:
        yield self
        yield from self.parent.and_around() if self.parent else ()

    @contextmanager
    def running(self) -> Iterator["RunningStep"]:
        token, ledger = current.set(self), self.attempt.resume.released
        try:
            try:
                yield self
            except Exception as error:
                if not isinstance(error, GraphBubbleUp) or isinstance(error, ParentCommand):
                    self.pause_if_caught()
                raise
            self.pause_if_caught()
        except GraphInterrupt as pause:
            self._suspend(pause)
            raise
        except _Skipped:
            pass
        except ParentCommand:
            self._finish()
            raise
        except GraphBubbleUp:
            raise  # It was cut off, and stays as started.
        except Exception as error:
            self.stop_retries(error)
            may_repeat = self._is_exempt or isinstance(error, NotDone)
            self._end(Ending(EffectStatus.FAILED, may_repeat=may_repeat, error=describe(error)))
            raise
        else:
            self._finish()
            if not self.scope:
                ledger.note_end(self.task.namespace, self.task.round, self.task.started())
        finally:
            current.reset(token)

    def identify(
        self, kind: StepKind, name: str, fields: Mapping[str, Any], *, in_send_worker: bool
    ) -> None:
        """Say that it runs code of its own. In a graph with no checkpoints, its caller does."""
        if storage.is_hosted(internals.checkpointer()):
            is_inner = any(step.rows for step in self.and_around())
            task, self.fields = self.task.namespace, fields
            self.entry = StepEntry(self.key, task, kind, name, {}, in_send_worker, False, is_inner)

    def start_again(self) -> Done | None:
        """If it has been started before, go on only as far as that is known to be safe."""
        attempt, ledger = self.attempt, self.attempt.resume.released
        if self.entry is None or self.key not in ledger.rows:
            return None
        ledger.entered.add(self.key)
        last = ledger.rows[self.key][-1]
        keys = last.waits_for if last.status == EffectStatus.SUSPENDED else []
        if self.entry.in_send_worker and attempt.resume.rejected.intersection(keys):
            self._drop()
        if keys and attempt.resume.waiting.issuperset(keys):
            self._hold(keys)  # Something else has woken the run.
        cleared = self._obey(attempt.service(releases.start_again, step=self.entry))
        if not cleared.is_done:
            return None
        self._is_done = True
        if cleared.output is not None:
            return Done(storage.thaw(cleared.output), is_its_own=True)
        return Done(cleared.result)

    def start(self, *, is_effect: bool) -> None:
        """Record that it starts, if an answer has released it."""
        if self.entry is None:
            return
        self.entry = replace(self.entry, is_effect=is_effect)
        attempt, ledger = self.attempt, self.attempt.resume.released
        if self.rows or not ledger.latest:
            return
        if (self.leading_answer or ledger.latest) in ledger.lost:
            attempt.fail(MessageCode.ANSWER_LOST)
        if is_effect or self.is_langchains_own:
            return
        if not self.leading_answer and self.has_paused_before():
            return  # It began before the answer came, and is going on from a pause of its own.
        self._obey(
            attempt.service(
                releases.start,
                step=self._with_arguments(),
                answer_id=self.leading_answer or ledger.latest,
                distance=Distance.NEXT if self.leading_answer else Distance.LATER,
                secrets=attempt.secrets,
            )
        )

    def leave_effect(self) -> None:
        """A node's routers run after its effect has ended, so that cannot answer for them."""
        if self.entry:
            self.entry = replace(self.entry, is_effect=False)

    def pass_answer_on(self) -> None:
        """Count the steps after it as led to directly, if it is so itself."""
        if answer_id := self.attempt.resume.released.latest and self.leading_answer:
            self.attempt.resume.released.note_lead(answer_id, self.task.namespace, self.task.round)

    def require_not_done(self) -> None:
        """A step that is not run again takes none of the answers that it had."""
        if self._is_done:
            raise _Skipped

    def deliver(self, key: str) -> bool:
        """Say whether this answer may be handed over. Every step around it then runs on it."""
        attempt, around = self.attempt, list(self.and_around())[::-1]
        askers = [step for step in around if step.entry]
        rounds = {step.task.namespace: step.task.round for step in around}
        cleared: Clearance = attempt.service(
            releases.deliver,
            key=key,
            askers=[step._with_arguments() for step in askers],
            rounds=rounds,
            secrets=attempt.secrets,
        )
        if cleared.answer_id:
            attempt.resume.released.note_answer(cleared.answer_id, rounds)
        for step, row in zip(askers, cleared.rows, strict=False):
            step._note_start([row], cleared)
        return not cleared.waits_for

    def returned(self, output: Any) -> Any:
        """Keep its output if that must outlast a crash, or its node's next entry."""
        if self.rows and (self.scope or self._has_claims):
            self._ending = Ending(
                EffectStatus.SUCCEEDED, output=storage.frozen(output), result=jsonable(output)
            )
        return output

    def pause_if_caught(self) -> None:
        """A bare `except:` swallows even Sayso's pause. The step pauses all the same."""
        raised = self.attempt.interrupts
        if caught := [raised[each] for each in self.paused_on.copy() if each in raised]:
            self.attempt.caught.update(each.id for each in caught)
            if not self.scope:
                self.task.drop_output()
            raise GraphInterrupt(caught)

    def give_up(self) -> None:
        """For a `Send` worker that was rejected, and so waits for nothing any more."""
        for each in self.paused_on:
            self.attempt.interrupts.pop(each, None)
        self._end(Ending(EffectStatus.FAILED))

    def stop_retries(self, error: Exception) -> None:
        """Keep retry policies, middleware and error handlers from a step that may have acted."""
        if self.may_retry and not (self._has_claims and not self.is_effect):
            return
        how = {"error": describe(error), "traceback": traceback_of(error)}
        self.attempt.met_an_error = True
        if self.has_asked and not self._has_claims:
            assert self.entry is not None
            self._end(Ending(EffectStatus.FAILED, **how))  # type: ignore[arg-type]
            why = f"The step “{self.entry.name}” failed. {how['error']}"
            self.attempt.fail(why, traceback=how["traceback"])
        # That this try did nothing says nothing about an unclear one before it.
        was_unclear = any(row.effect and row.effect.unknown_count for row in self.rows)
        if was_unclear or not isinstance(error, NotDone):
            self._hold(self._end(Ending(EffectStatus.UNKNOWN, **how)))  # type: ignore[arg-type]

    async def time_out(self, error: Exception) -> None:
        await self.timeout_guard.time_out(self.attempt, self.task.name)
        self.stop_retries(error)

    @property
    def may_retry(self) -> bool:
        is_near = any(row.distance != Distance.LATER for row in self.rows)
        return self._is_exempt or not is_near

    @cached_property
    def leading_answer(self) -> UUID | None:
        """The answer that leads to it directly, if one does."""
        task, parent = self.task, self.parent
        is_called = bool(self.scope) or task.is_call
        if not is_called:
            found = self.attempt.resume.released.answer_before(
                task.namespace, task.round, task.triggers(), may_be_late=task.may_be_late()
            )
            if found:
                return found
        # Round 0 of a graph only takes its input.
        if parent and (is_called or task.round <= 1):
            asked = (row.answer_id for row in parent.rows[::-1] if row.distance == Distance.ASKED)
            if found := next(asked, None) or parent.leading_answer:
                return found
        around = (step for step in parent.and_around() if step.is_retried_whole) if parent else ()
        return next(
            filter(None, (step._own_answer or step.leading_answer for step in around)), None
        )

    @property
    def _own_answer(self) -> UUID | None:
        lead = self.attempt.resume.released.lead_of(self.task.namespace, self.task.round)
        return lead.answer_id if lead else None

    @property
    def has_asked(self) -> bool:
        return any(row.distance == Distance.ASKED for row in self.rows)

    @property
    def _has_claims(self) -> bool:
        return any(row.effect for row in self.rows)

    @property
    def is_effect(self) -> bool:
        return bool(self.entry and self.entry.is_effect)

    @property
    def _is_exempt(self) -> bool:
        return self.is_repeatable or self.is_effect

    def has_paused_before(self) -> bool:
        return any(t.startswith(self.task.namespace) for t in self.attempt.resume.paused_tasks)

    def _with_arguments(self) -> StepEntry:
        assert self.entry is not None
        return replace(self.entry, args=brief(self.fields))

    def _obey(self, cleared: Clearance) -> Clearance:
        if cleared.waits_for:
            self._hold(cleared.waits_for)
        if cleared.is_dropped:
            self._drop()
        if not cleared.is_done:
            self._note_start(cleared.rows, cleared)
        return cleared

    def _note_start(self, rows: Sequence[ReleasedStep], cleared: Clearance) -> None:
        self.rows += rows
        self.is_repeatable = self.key in cleared.repeatable
        self.attempt.has_claimed |= self._has_claims
        self.attempt.resume.released.entered.add(self.key)
        self.attempt.resume.released.note_start(rows)

    def _hold(self, keys: Sequence[str]) -> NoReturn:
        self.attempt.has_skipped_steps = True
        pauses = [self.pause(key) for key in keys]
        for key, pause in zip(keys, pauses, strict=True):
            self.attempt.held[Place(self.task.namespace, key, False)] = pause
        raise GraphInterrupt([each for pause in pauses for each in pause.args[0]])

    def _drop(self) -> NoReturn:
        """Unwind to the nearest `Send` worker, which then contributes nothing."""
        pause = self.pause(reruns.pause_key(self.key))
        self.attempt.dismissed.add(pause.args[0][0].id)
        raise pause

    def pause(self, key: str, payload: Any = None) -> GraphInterrupt:
        return self.note_pause(key, internals.pause_for(key, payload))

    def note_pause(self, key: str, pause: GraphInterrupt) -> GraphInterrupt:
        (interrupt,) = pause.args[0]
        self.attempt.interrupts[interrupt.id], self.attempt.keys[interrupt.id] = interrupt, key
        for step in self.and_around():
            step.paused_on.add(interrupt.id)
        return pause

    def _suspend(self, pause: GraphInterrupt) -> None:
        if not self.rows:
            return
        resume, known = self.attempt.resume, self.attempt.keys
        if any(each.id not in known for each in pause.args[0]):  # A worker that was not entered.
            known |= {internals.interrupt_id(key): key for key in resume.waiting.copy()}
        ids = {*self.paused_on, *(each.id for each in pause.args[0])}
        keys = sorted({known[each] for each in ids if each in known} - {self.own_key})
        needs_consent = bool(keys) and self.has_asked and not self.is_repeatable
        asked = {
            str(row.answer_id): row.name for row in self.rows if row.distance == Distance.ASKED
        }
        for key in keys if needs_consent else ():
            resume.released.reruns[key] |= asked
        resume.waiting.update(keys)
        self._end(Ending(EffectStatus.SUSPENDED, waits_for=keys, needs_consent=needs_consent))

    def _finish(self) -> None:
        ledger = self.attempt.resume.released
        # From the cache, the next run would get this output without being asked.
        if self.task.is_cached and (self.paused_on or self.has_paused_before()):
            self.task.keep_out_of_cache()
        # After a crash, a step that is still started tells where the one around it had got to.
        is_inner = any(step.entry for step in self.and_around() if step is not self)
        if is_inner or self.scope or self._has_claims:
            self._end(self._ending)
        else:
            ledger.finished += [ledger.under_way.pop(row.pk) for row in self.rows]

    def _end(self, ending: Ending) -> list[str]:
        """Only its first end counts. Give the keys that it then waits under, if it is unknown."""
        attempt, rows, self.rows = self.attempt, self.rows, []
        if not rows:
            return []
        for row in rows:
            del attempt.resume.released.under_way[row.pk]
        ids = {"run_id": attempt.run_id, "attempt": attempt.token}
        return attempt.call(releases.end, **ids, rows=rows, ending=ending)


def required() -> RunningStep:
    step = current.get()
    assert step is not None, "Every task of a hosted run is watched."
    return step


def timeout_guards() -> list[TimeoutGuard]:
    step = current.get()
    return [each.timeout_guard for each in step.and_around()] if step else []


def may_retry() -> bool:
    return (step := current.get()) is None or step.may_retry


def must_finish() -> bool:
    """Whether a released step is under way around this graph."""
    step = current.get()
    return step is not None and any(each.rows for each in step.and_around())


def left_by_a_crash(attempt: Attempt) -> list[ReleasedStep]:
    """Give the steps that a dead attempt finished: the graph has gone on without entering them."""
    ledger = attempt.resume.released
    return [
        row
        for key, rows in list(ledger.rows.items())
        for row in rows
        if row.status == EffectStatus.STARTED
        and not (row.effect_id or row.attempt == attempt.token)
        and not any(key.startswith(entered) for entered in ledger.entered)
    ]
