"""Which effects an actor may see and resolve."""

from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet

from approvals.domain.errors import NotFound
from approvals.domain.language import gettext as _
from approvals.domain.states import EffectStatus
from approvals.models import Effect
from approvals.models.prepared import prepared
from approvals.queries.actors import Actor
from approvals.queries.reviews import in_groups_of, may_decide, visible_reviews


def visible_effects(actor: Actor) -> QuerySet[Effect]:
    if actor.is_admin:
        return Effect.objects.all()
    return Effect.objects.filter(Exists(visible_reviews(actor).filter(pk=OuterRef("review"))))


def unknown_for(actor: Actor) -> QuerySet[Effect]:
    """Give the effects whose outcome the actor is asked to settle."""
    unknown = Effect.objects.filter(status=EffectStatus.UNKNOWN).select_related("review__agent")
    return unknown if actor.is_admin else unknown.filter(in_groups_of(actor, review="review"))


def get_effect(actor: Actor, effect_id: UUID) -> Effect:
    if effect := visible_effects(actor).filter(pk=effect_id).first():
        return effect
    raise NotFound(_("There is no such effect, or you may not see it."))


def may_resolve(actor: Actor, effect: Effect) -> bool:
    return actor.is_admin or may_decide(actor, effect.review)


@prepared
def effect_of(review_id: UUID) -> QuerySet[Effect]:
    """Give its one effect, if it has any."""
    return Effect.objects.filter(review=review_id)
