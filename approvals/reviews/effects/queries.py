"""Which effects an actor may see and resolve."""

from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.accounts.actors import Actor
from approvals.db.expressions import RowByRowExists
from approvals.db.prepared import prepared_first
from approvals.domain.errors import NotFound
from approvals.domain.states import EffectStatus, RunStatus, StepKind
from approvals.models import Effect, Participant, ReleasedStep, Run, Step, StepCall
from approvals.reviews.decisions.eligibility import may_decide
from approvals.reviews.queries import in_groups_of, visible_reviews
from sayso_client.shared.language import gettext as _


def visible_effects(actor: Actor) -> QuerySet[Effect]:
    if actor.reads_all:
        return Effect.objects.all()
    return Effect.objects.filter(_is_visible(actor))


def unknown_for(actor: Actor) -> QuerySet[Effect]:
    """Give the effects whose outcome the actor is asked to settle."""
    unknown = Effect.objects.filter(status=EffectStatus.UNKNOWN).select_related("review__agent")
    if actor.is_admin:
        return unknown
    theirs = _asked_of(actor)
    for principal in actor.principals:  # A deputy sees only what was open in their dates.
        theirs |= _asked_of(principal) & Q(_is_visible(actor))
    return unknown.filter(theirs)


def _asked_of(actor: Actor) -> Q:
    asked = Participant.objects.filter(review=OuterRef("review"), is_asked=True, user=actor.user)
    return Q(in_groups_of(actor, review="review")) | Q(RowByRowExists(asked))


def _is_visible(actor: Actor) -> Exists:
    return Exists(visible_reviews(actor).filter(pk=OuterRef("review")))


def get_effect(actor: Actor, effect_id: UUID) -> Effect:
    if effect := visible_effects(actor).filter(pk=effect_id).first():
        return effect
    raise NotFound(_("There is no such effect, or you may not see it."))


def may_resolve(actor: Actor, effect: Effect) -> bool:
    return actor.is_admin or may_decide(actor, effect.review)


@prepared_first
def effect_of(review_id: UUID) -> QuerySet[Effect]:
    return Effect.objects.filter(review=review_id)


def acted_before(run: Run) -> set[str]:
    """Name the steps that may have acted in a round that an earlier run of the thread cut short."""
    earlier = Run.objects.filter(thread_id=run.thread_id, created_at__lt=run.created_at)
    last = earlier.order_by("created_at").last()
    ended = Step.objects.filter(run=last, status=RunStatus.SUCCEEDED).values("task")
    effects = Effect.objects.filter(run=last).exclude(review__pause__slot__in=ended) if last else ()
    # One that waits has only got as far as asking, unless it has already run on an answer.
    was_released = ReleasedStep.objects.filter(run=last, task__startswith=OuterRef("task"))
    cut_short = Step.objects.filter(
        ~Q(status=RunStatus.WAITING) | Q(Exists(was_released)),
        run=last,
        created_at__lte=OuterRef("created_at"),
    ).exclude(status=RunStatus.SUCCEEDED)
    unreviewed = StepCall.objects.filter(Exists(cut_short), run=last, reviews=None)
    names = unreviewed.filter(kind=StepKind.TOOL).values_list("name", flat=True)
    return {*names, *(effect.name for effect in effects if effect.has_acted)}
