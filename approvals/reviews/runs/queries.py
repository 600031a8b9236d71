"""Which runs an actor may see and control."""

from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Value

from approvals.accounts.actors import Actor, Role
from approvals.db.prepared import prepared
from approvals.db.search import matching
from approvals.domain.errors import NotFound
from approvals.domain.message_codes import MessageCode
from approvals.domain.search import folded
from approvals.domain.states import Distance, EffectStatus, ReviewStatus, RunStatus
from approvals.models import Review, Run
from approvals.models.agents import bulky
from approvals.reviews.visibility import readable_runs
from sayso_client.shared.language import gettext as _


def visible_runs(actor: Actor) -> QuerySet[Run]:
    runs = Run.objects.select_related("agent", "started_by_user", "started_by_agent")
    unread = {*bulky("agent", "started_by_agent")} - {"agent__input_schema"}  # Titles need it.
    return runs.defer("kept_outputs", *unread).filter(readable_runs(*actor.standing))


def get_run(actor: Actor, run_id: UUID) -> Run:
    for standing in actor.standings():
        for run in _one(*standing, run_id):
            return run
    raise NotFound(_("There is no such run, or you may not see it."))


@prepared
def _one(role: Role, who: Value, now: datetime, run_id: UUID) -> QuerySet[Run]:
    runs = Run.objects.select_related("agent").defer("kept_outputs", "words", *bulky("agent"))
    return runs.filter(readable_runs(role, who, now), pk=run_id)


def started(actor: Actor, run: Run) -> bool:
    if actor.user:
        return run.started_by_user_id == actor.user.pk
    return actor.agent is not None and run.started_by_agent_id == actor.agent.pk


def may_read_state(actor: Actor, run: Run) -> bool:
    """A follow-up's state holds the thread's earlier turns, which may have been another group's."""
    if not run.is_follow_up or started(actor, run) or actor.reads_all:
        return True
    earlier = Run.objects.filter(thread_id=run.thread_id, created_at__lt=run.created_at)
    return earlier.count() == earlier.filter(readable_runs(*actor.standing)).count()


def get_whole_run(actor: Actor, run_id: UUID) -> Run:
    """Give a run whose state the actor may read too."""
    if not may_read_state(actor, run := get_run(actor, run_id)):
        raise NotFound(_("There is no such run, or you may not see it."))
    return run


def may_control(actor: Actor, run: Run) -> bool:
    """Whether the actor may cancel or retry the run."""
    return actor.is_admin or (started(actor, run) and not actor.is_auditor)


def search_runs(actor: Actor, *, q: str = "", agent: str = "", status: str = "") -> QuerySet[Run]:
    """Each word must be in the run's input or its id, or in one of its requests."""
    runs = visible_runs(actor)
    runs = runs.filter(agent__name=agent) if agent else runs
    runs = runs.filter(status=status) if status else runs
    for word in folded(q).split()[:10]:
        asked = Review.objects.filter(matching(word, "words", "effect__words"), run=OuterRef("pk"))
        runs = runs.filter(matching(word.lstrip("#"), "words") | Q(Exists(asked)))
    return runs


def reading_as(status: str) -> Q:
    """An agent that hears a no, and says so, has succeeded only in its own eyes."""
    refused = Review.objects.filter(
        run=OuterRef("pk"), status=ReviewStatus.REJECTED, sent_back=False
    )
    is_declined = Q(status=RunStatus.SUCCEEDED) & (Q(declined=True) | Q(Exists(refused)))
    if status == RunStatus.SUCCEEDED:
        return Q(status=status) & ~is_declined
    return Q(status=status) | is_declined if status == RunStatus.REJECTED else Q(status=status)


def failed_after_an_answer(run: Run) -> list[str]:
    """Name the steps that a retry would run again, with no question, though they may have acted."""
    failed = run.released_steps.filter(status=EffectStatus.FAILED, distance=Distance.LATER)
    return [*dict.fromkeys(step.name for step in failed if step.failed_unclearly)]


def cut_off_after_an_answer(run: Run) -> list[str]:
    steps = run.released_steps.filter(status=EffectStatus.STARTED).defer("args", "output")
    return [*dict.fromkeys(step.name for step in steps if step.was_cut_off)]


def can_be_retried(run: Run) -> bool:
    """Whether going on from the step that failed could lead anywhere."""
    later = Run.objects.filter(thread_id=run.thread_id, created_at__gt=run.created_at)
    last = run.checkpoints.order_by("key").defer("replaced", "extended").last()
    has_ended = (last is not None and not last.next) or run.error == MessageCode.ANSWER_LOST
    is_loaded = run.agent.hosted and not run.agent.error
    return is_loaded and not (run.pruned or has_ended or later.exists())
