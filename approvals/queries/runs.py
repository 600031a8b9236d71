"""Which runs an actor may see and control."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.domain.errors import NotFound
from approvals.models import Review, Run
from approvals.queries.actors import Actor

BULKY_AGENT_FIELDS = [
    f"agent__{name}"
    for name in ("examples", "nodes", "tools", "picture", "state_schema", "context_schema")
]


def readable(actor: Actor, *, run: str) -> Q:
    """Match rows whose run the actor may read. `run` is the lookup from the row to its run."""
    if actor.is_admin:
        return Q()
    prefix = "" if run == "pk" else f"{run}__"
    if actor.user is None:
        return Q(**{f"{prefix}started_by_agent__in": [actor.agent]})
    for_them = Review.objects.filter(concerning(actor), run=OuterRef(run))
    return Q(**{f"{prefix}started_by_user": actor.user}) | Q(Exists(for_them))


def concerning(actor: Actor) -> Q:
    """Match reviews for the user's groups, and those that their own edit sent on to others."""
    return Q(groups__in=list(actor.groups)) | Q(decisions__user__in=[actor.user], revision__gt=1)


def visible_runs(actor: Actor) -> QuerySet[Run]:
    runs = Run.objects.select_related("agent", "started_by_user", "started_by_agent")
    runs = runs.defer(*BULKY_AGENT_FIELDS, *(f"started_by_{name}" for name in BULKY_AGENT_FIELDS))
    return runs.filter(readable(actor, run="pk"))


def get_run(actor: Actor, run_id: UUID) -> Run:
    if run := visible_runs(actor).filter(pk=run_id).first():
        return run
    raise NotFound("There is no such run, or you may not see it.")


def started(actor: Actor, run: Run) -> bool:
    if actor.user:
        return run.started_by_user_id == actor.user.pk
    return actor.agent is not None and run.started_by_agent_id == actor.agent.pk


def may_control(actor: Actor, run: Run) -> bool:
    """Whether the actor may cancel or retry the run."""
    return actor.is_admin or started(actor, run)
