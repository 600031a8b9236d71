"""Which runs an actor may see and control."""

from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.domain.errors import NotFound
from approvals.domain.language import gettext as _
from approvals.models import Decision, Review, Run
from approvals.models.agents import bulky
from approvals.models.prepared import prepared
from approvals.queries.actors import Actor, Role


class _Exists(Exists):
    """Looks row by row. PostgreSQL would hash a person's whole history to draw one page of it."""

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="EXISTS(%(subquery)s OFFSET 0)")


def readable(role: Role, who: int, *, run: str) -> Q:
    """Match rows whose run may be read. `run` is the lookup from the row to its run."""
    if role == Role.ADMIN:
        return Q()
    prefix = "" if run == "pk" else f"{run}__"
    if role == Role.AGENT:
        return Q(**{f"{prefix}started_by_agent": who})
    for_them = Review.objects.filter(concerning(who), run=OuterRef(run))
    return Q(**{f"{prefix}started_by_user": who}) | Q(_Exists(for_them))


def concerning(user_id: int) -> Q:
    """Match reviews for the user's groups, and those that their own edit sent on to others."""
    links = Review.groups.through.objects.filter(review=OuterRef("pk"), group__user=user_id)
    decisions = Decision.objects.filter(review=OuterRef("pk"), user=user_id)
    return Q(_Exists(links)) | Q(_Exists(decisions), revision__gt=1)


def visible_runs(actor: Actor) -> QuerySet[Run]:
    return _visible(*actor.standing)


def get_run(actor: Actor, run_id: UUID) -> Run:
    for run in _one(*actor.standing, run_id):
        return run
    raise NotFound(_("There is no such run, or you may not see it."))


def _visible(role: Role, who: int) -> QuerySet[Run]:
    runs = Run.objects.select_related("agent", "started_by_user", "started_by_agent")
    runs = runs.defer("kept_outputs", *bulky("agent", "started_by_agent"))
    return runs.filter(readable(role, who, run="pk"))


@prepared
def _one(role: Role, who: int, run_id: UUID) -> QuerySet[Run]:
    return _visible(role, who).filter(pk=run_id)


def started(actor: Actor, run: Run) -> bool:
    if actor.user:
        return run.started_by_user_id == actor.user.pk
    return actor.agent is not None and run.started_by_agent_id == actor.agent.pk


def may_control(actor: Actor, run: Run) -> bool:
    """Whether the actor may cancel or retry the run."""
    return actor.is_admin or started(actor, run)
