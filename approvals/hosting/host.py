"""The host of irreversible steps: look up the verdict, claim the effect, run, record."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt, ParentCommand

from approvals.db import postgres
from approvals.domain.states import EffectStatus, StepKind
from approvals.hosting import (
    call_keys,
    internals,
    model_calls,
    running_steps,
    step_requests,
    storage,
    timeouts,
)
from approvals.hosting.attempt import Attempt
from approvals.hosting.failures import describe, traceback_of
from approvals.models import Effect
from approvals.reviews.calls.admission import Admission, admit
from approvals.reviews.calls.recognition import StepRequest
from approvals.reviews.effects import services as effects
from approvals.reviews.opening import Place
from approvals.reviews.runs import attempts
from approvals.sdk.host import Call, StepOutcome
from sayso_client.errors import NotDone
from sayso_client.keys import keyed
from sayso_client.shared import secrets
from sayso_client.shared.values import jsonable

_TRUSTED_SECONDS = 0.5
"""After a longer wait since the claim, this worker may have been frozen, and replaced."""


class RunHost:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.is_remote = attempt, postgres.is_used()

    @contextmanager
    def admit(self, call: Call) -> Iterator[StepOutcome]:
        attempt, call = self.attempt, step_requests.as_hosted(call)
        with (
            internals.uncatchable(),
            attempt.step_under_way(),
            timeouts.under(running_steps.timeout_guards()) as guarded,
            step_requests.step_for(attempt, call) as step,
        ):
            attempt.require_whole(call.args)
            attempt.resume.reviewed_names.add(step.request.name)
            asked_at = time.monotonic()
            admission, outcome = self._decided(call, step)
            running = running_steps.current.get()
            if not admission.key:
                if running and running.is_effect and not running.own_key:
                    # A "*" rule let it through. With no effect, nothing else stops a second start.
                    running.start(is_effect=False)
                yield outcome
                return
            place = replace(step.place, key=admission.key)
            attempt.held.pop(place, None)
            attempt.interrupts.pop(internals.interrupt_id(place.key), None)
            if running and running.is_effect:
                running.own_key = running.own_key or place.key
            if step.kind == StepKind.NODE:
                attempt.resume.note_edits(place.task, outcome.edited)
            guarded.has_acted = bool(admission.effect and admission.effect.has_acted)
            with self._in_the_ledger(step, admission):
                if admission.effect and admission.claimed:
                    self._confirm(admission.effect, asked_at)
                    with self._executing(outcome, admission.effect, place, guarded):
                        yield outcome
                else:
                    yield self._without_running(outcome, admission, place)

    def _decided(self, call: Call, step: StepRequest) -> tuple[Admission, StepOutcome]:
        """The step's validators are its author's code, so they run between two transactions."""
        attempt, checked = self.attempt, None
        attempt.has_claimed = True
        attempt.note_secrets(secrets.found_in(call.args, call.schema))
        while True:
            admission = attempt.service(admit, step=step, secrets=attempt.secrets)
            outcome = StepOutcome(call, admission.args, admission.edited, admission.typed)
            outcome.may_write = call_keys.node_context.get().may_write
            if admission.to_check is None:
                break
            checked = outcome
            step = replace(step, checked=(admission.to_check, outcome.args_in_effect()))
        if checked and admission.claimed and checked.args == outcome.args:
            outcome.binding = checked.binding  # The very values that were compared.
        elif step.request.content == outcome.args:
            outcome.typed = ()  # They have been through the validators on their way here.
        if dispatch := model_calls.current.get():
            dispatch.secrets |= secrets.found_in(outcome.args, call.schema)
        return admission, outcome

    @contextmanager
    def _in_the_ledger(self, step: StepRequest, admission: Admission) -> Iterator[None]:
        ledger, entry = self.attempt.resume.calls, call_keys.anchor().entry
        ledger.meet(entry, [admission.first_key])
        ledger.note(step.slot, step.request.name, admission.first_key, step.tool_call)
        try:
            yield
        except GraphInterrupt:
            if admission.effect:
                # Code that catches this and calls again is repeating what may have happened.
                ledger.leave(entry, admission.first_key)
            raise

    def _without_running(
        self, outcome: StepOutcome, admission: Admission, place: Place
    ) -> StepOutcome:
        call = outcome.call
        if admission.refusal is not None:
            if not call.hears_rejection:
                call_keys.dismiss(self.attempt, place)
            return StepOutcome(
                call, call.args, refusal=admission.refusal, is_request=admission.is_request
            )
        effect = admission.effect
        if effect is None or effect.status != EffectStatus.SUCCEEDED:
            call_keys.hold(self.attempt, place, call.payload())
        if effect.typed_result is not None:
            result = storage.thaw(bytes(effect.typed_result))
        else:
            # A person gave this result. For a node, only an object can be an update to the state.
            takes_anything = call.kind in ("tool", "task")
            result = effect.result if takes_anything or type(effect.result) is dict else None
        return replace(outcome, done=True, result=result, typed=())

    def _confirm(self, claim: Effect, asked_at: float) -> None:
        attempt = self.attempt
        is_doubtful = self.is_remote and time.monotonic() - asked_at > _TRUSTED_SECONDS
        if is_doubtful and not attempt.call(attempts.is_current, attempt.run_id, attempt.token):
            attempt.call(effects.record_end, claim=claim, status=EffectStatus.FAILED)
            attempt.lose()

    def _began_before_its_rule(self, call: Call, place: Place) -> bool:
        if call.kind in ("gate", "task"):
            return self.attempt.resume.began_ungated(place.task)
        # A tool call shares its task with its siblings, so only its own rows can tell.
        running = running_steps.current.get()
        if call.declared or not (running and running.own_key == place.key):
            return False
        return any(not row.is_effect for row in running.rows)

    @contextmanager
    def _executing(
        self, outcome: StepOutcome, claim: Effect, place: Place, guarded: timeouts.GuardedCall
    ) -> Iterator[None]:
        def record(status: EffectStatus, **details: Any) -> None:
            guarded.note_end(status)
            self.attempt.call(effects.record_end, claim=claim, status=status, **details)

        def record_result(result: Any) -> None:
            typed = storage.frozen(result)
            record(EffectStatus.SUCCEEDED, result=jsonable(result), typed_result=typed)

        # What it has asked and done so far is keyed without a scope, and must be found again.
        has_begun = self._began_before_its_rule(outcome.call, place)
        try:
            with (
                keyed(str(claim.idempotency_key)),
                nullcontext() if has_begun else internals.step_scope(place.key),
                internals.catchable(),
            ):
                yield
        except GraphInterrupt:
            record(EffectStatus.SUSPENDED)
            raise
        except ParentCommand as handover:
            record_result(handover.args[0])
            raise
        except BaseException as error:
            how = {"error": describe(error), "traceback": traceback_of(error)}
            if isinstance(error, NotDone) and not claim.unknown_count:
                record(EffectStatus.FAILED, **how)
                raise
            self.attempt.met_an_error = True
            # Pausing, where raising would let a retry policy or a model try again.
            record(EffectStatus.UNKNOWN, **how)
            call_keys.hold(self.attempt, place, outcome.call.payload())
        record_result(outcome.result)
