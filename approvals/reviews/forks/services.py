"""Making a fork: an admin's, on a thread of its own, or a caller's, who takes their thread back."""

from collections.abc import Collection
from uuid import UUID, uuid4

from django.db.models import QuerySet

from approvals import audit
from approvals.accounts.actors import Actor, refuse_auditor, require_admin
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain import run_inputs
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.states import EffectStatus, RunStatus
from approvals.models import Agent, Checkpoint, Run
from approvals.reviews import redaction
from approvals.reviews.agents.queries import require_may_start, startable_agent
from approvals.reviews.runs import lifecycle, threads
from approvals.reviews.runs.history import get_checkpoint
from approvals.reviews.runs.queries import get_run, started
from approvals.reviews.runs.services import insert, latest_on, require_checkpoints
from sayso_client.shared import secrets
from sayso_client.shared.values import Json, JsonObject, digest


def fork_run(*, actor: Actor, run_id: UUID, checkpoint: str, values: JsonObject) -> Run:
    """Go on from one of a run's checkpoints, as a new run. The parent is untouched."""
    parent = get_run(actor, run_id)
    require_admin(actor)
    require_may_start(actor, parent.agent.name)
    require_checkpoints(parent)
    agent, at = startable_agent(parent.agent.name), get_checkpoint(parent, checkpoint)
    run_inputs.check_edits(values, agent.state_schema)
    with write_transaction():
        locks.lock("thread", parent.thread_id)
        require_checkpoints(parent := lifecycle.lock_run(parent.id, with_input=True))
        run = _fork_of(parent, agent, at, actor)
        run.fork_edits = values
        _begin(run, actor, Run.objects.filter(pk=parent.pk), values)
    return run


@write_transaction()
def rewind_thread(
    *, actor: Actor, at: Checkpoint, graph_input: Json, stream_modes: Collection[str]
) -> Run:
    """Go on from an earlier checkpoint of the caller's own thread, as a chat's Regenerate does.

    With an input, it is an edit of an earlier message. A run that is waiting is cancelled.
    """
    refuse_auditor(actor)
    locks.lock("thread", (parent := get_run(actor, at.run_id)).thread_id)
    latest = lifecycle.lock_run((latest_on(parent.thread_id) or parent).id)
    if not started(actor, latest):
        raise Forbidden("Only whoever started this thread can take it back.")
    require_may_start(actor, parent.agent.name)
    require_checkpoints(latest)
    agent = startable_agent(parent.agent.name)
    run = _fork_of(parent, agent, at, actor)
    run.thread_id, run.is_follow_up, run.secrets = parent.thread_id, True, latest.secrets
    run.stream_modes, run.secret_input = sorted(stream_modes), parent.secret_input
    if graph_input is not None:
        if not at.is_between_runs:
            words = "An input goes between two runs, and this checkpoint is inside one. Reload."
            raise Invalid.field("checkpoint", words)
        run_inputs.check_input(graph_input, agent.input_schema, follow_up=parent.is_follow_up)
        run.input, run.secret_input, run.has_own_input = graph_input, None, True
    _give_up(latest, actor)
    threads.note_run(run)
    _begin(run, actor, Run.objects.filter(thread_id=run.thread_id), graph_input)
    redaction.learn(run, secrets.found_in(graph_input, agent.input_schema))
    return run


def _give_up(run: Run, actor: Actor) -> None:
    if run.is_busy:
        raise Conflict("This thread's run is still working. Wait for it, or cancel it.")
    if run.is_unfinished and lifecycle.effects_in(run.id, EffectStatus.UNKNOWN):
        raise Conflict("A step of this thread may have acted. Someone must first say if it did.")
    if run.is_unfinished:
        lifecycle.end(run, RunStatus.CANCELLED, actor)


def _fork_of(parent: Run, agent: Agent, at: Checkpoint, actor: Actor) -> Run:
    return Run(
        agent=agent,
        thread_id=str(uuid4()),
        started_by_user=actor.user,
        started_by_agent=actor.agent,
        requester=parent.requester,
        requester_is_verified=parent.requester_is_verified,
        input=parent.input,
        secrets=parent.secrets,
        context=parent.context,
        config=parent.config,
        parent=parent,
        forked_at=at.key,
    )


def _begin(run: Run, actor: Actor, relatives: QuerySet[Run], changed: Json) -> None:
    """What its `relatives` have done is asked about again, and shown to whoever decides."""
    families = sorted(filter(None, relatives.values_list("family", flat=True).distinct()))
    run.family = families[0] if families else run.parent_id
    (relatives | Run.objects.filter(family__in=families)).update(family=run.family)
    insert(run)
    audit.record(
        "run.forked",
        actor,
        run_id=run.id,
        review_id=None,
        parent=run.parent_id,
        checkpoint=run.forked_at,
        edited=["input"] if run.has_own_input else list(run.fork_edits),
        digest=digest(changed),
    )
