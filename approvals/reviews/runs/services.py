"""What a caller can do with a run: start, cancel and retry it."""

from collections.abc import Collection
from uuid import UUID, uuid4

from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import Actor, refuse_auditor
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain import run_inputs
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import RunStatus
from approvals.models import Agent, Run
from approvals.reviews import redaction
from approvals.reviews.agents.queries import require_may_start, startable_agent
from approvals.reviews.calls import reruns
from approvals.reviews.forks.inheritance import ended_at_its_stop
from approvals.reviews.runs import lifecycle, threads
from approvals.reviews.runs.queries import get_run, may_control, started
from sayso_client.shared import secrets
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, digest


def start_run(
    *,
    actor: Actor,
    agent_name: str,
    graph_input: Json,
    thread_id: str | None = None,
    context: JsonObject | None = None,
    config: JsonObject | None = None,
    requester: str = "",
    stream_modes: Collection[str] = (),
) -> Run:
    refuse_auditor(actor)
    require_may_start(actor, agent_name)
    agent = startable_agent(agent_name)
    earlier = latest_on(thread_id) if thread_id else None
    if earlier:
        _require_continuable(earlier, actor, agent)
    config = config or {}
    run_inputs.check_input(graph_input, agent.input_schema, follow_up=earlier is not None)
    run_inputs.check_config(config)
    run = Run(
        agent=agent,
        is_follow_up=earlier is not None,
        thread_id=thread_id or str(uuid4()),
        started_by_user=actor.user,
        started_by_agent=actor.agent,
        input=graph_input,
        context=run_inputs.checked_context(context, config, agent.context_schema),
        config=config,
        requester=actor.requester.get_username() if actor.requester else requester.strip(),
        requester_is_verified=actor.requester is not None,
        stream_modes=sorted(stream_modes),
    )
    with write_transaction():
        if thread_id:
            locks.lock("thread", thread_id)
            if earlier := latest_on(thread_id):
                _require_continuable(earlier, actor, agent)
            threads.note_run(run)
            run.is_follow_up, run.created_at = earlier is not None, timezone.now()
        insert(run)
        inherited = earlier.secrets if earlier else ()
        redaction.learn(run, {*inherited, *secrets.found_in(graph_input, agent.input_schema)})
        details = {"agent": agent.name, "digest": digest(graph_input)}
        details |= {"requester": run.requester} if run.requester else {}
        audit.record("run.started", actor, run_id=run.id, review_id=None, **details)
    return run


def insert(run: Run) -> None:
    run.index()
    lifecycle.add_job(run)
    run.save(force_insert=True)


@write_transaction()
def cancel_run(*, actor: Actor, run_id: UUID) -> None:
    run = _lock_own(actor, run_id)
    if not run.is_unfinished:
        raise Conflict(
            _("This run has already ended: its status is {status}.").format(status=_(run.status))
        )
    lifecycle.end(run, RunStatus.CANCELLED, actor)


@write_transaction()
def retry_run(*, actor: Actor, run_id: UUID) -> None:
    """Go on from the step that failed. Finished steps do not run again."""
    locks.lock("thread", get_run(actor, run_id).thread_id)
    run = _lock_own(actor, run_id)
    require_may_start(actor, run.agent.name)
    if run.status != RunStatus.FAILED:
        words = _("Only a failed run can be retried. This one's status is {status}.")
        raise Conflict(words.format(status=_(run.status)))
    if latest_on(run.thread_id) != run:
        raise Conflict(_("A later run has continued this thread, so this one cannot be retried."))
    require_checkpoints(run)
    run.update(error="", crash_count=0)
    run.reviews.filter(not_run=MessageCode.RUN_ENDED.name, pause__superseded=False).update(
        not_run=""
    )
    reruns.allow_retry(run, actor)
    lifecycle.set_status(run, RunStatus.QUEUED)
    audit.record("run.retried", actor, run_id=run.id)


def ask_to_stream(*, run: Run, modes: Collection[str]) -> None:
    """From the next time that it is advanced. The caller must be one who may see the run."""
    if run.is_unfinished and not set(modes) <= set(run.stream_modes):
        with write_transaction():
            run = lifecycle.lock_run(run.id)
            run.update(stream_modes=sorted({*run.stream_modes, *modes}))


def require_checkpoints(run: Run) -> None:
    if run.pruned:
        raise Conflict(
            _("This thread's checkpoints have been pruned or erased, so it cannot go on.")
        )


def latest_on(thread_id: str) -> Run | None:
    return Run.objects.filter(thread_id=thread_id).order_by("created_at").last()


def _require_continuable(earlier: Run, actor: Actor, agent: Agent) -> None:
    """A thread belongs to the caller and the agent of its first run."""
    if not started(actor, earlier):
        raise threads.taken()
    if earlier.is_unfinished:
        raise Conflict(_("This thread has an unfinished run: {id}.").format(id=earlier.id))
    require_checkpoints(earlier)
    if earlier.agent_id != agent.pk:
        raise Invalid.field("thread_id", f"This thread belongs to the agent {earlier.agent}.")
    if ended_at_its_stop(earlier):
        raise Conflict(
            _("This thread went back to an earlier answer, and nobody approved going on from it.")
        )


def _lock_own(actor: Actor, run_id: UUID) -> Run:
    if not may_control(actor, get_run(actor, run_id)):
        raise Forbidden(_("Only whoever started this run, or an admin, can do that."))
    return lifecycle.lock_run(run_id)
