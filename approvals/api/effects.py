"""The routes for effects."""

from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from approvals import models
from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewReport, NewResolution, Paging, Patience
from approvals.api.long_polls import wait_while
from approvals.api.resources import Effect, Listing
from approvals.db.paging import paginate
from approvals.domain.states import EffectStatus, Resolution
from approvals.reviews.effects import claims, resolving
from approvals.reviews.effects.queries import get_effect, visible_effects

router = Router(tags=["effects"])


@router.get("/effects", response=Listing[Effect])
def list_effects(
    request: ApiRequest,
    paging: Query[Paging],
    status: EffectStatus | None = None,
    run: UUID | None = None,
) -> Listing[Effect]:
    """Oldest first."""
    filters = {name: value for name, value in {"status": status, "run": run}.items() if value}
    found = visible_effects(request.auth).select_related("review").filter(**filters)
    page = paginate(found, cursor=paging.cursor, limit=paging.limit)
    return Listing[Effect](items=[Effect.of(effect) for effect in page.items], next=page.next)


@router.get("/effects/{uuid:effect_id}", response=Effect)
def read_effect(
    request: ApiRequest, response: HttpResponse, effect_id: UUID, query: Query[Patience]
) -> Effect:
    """With `wait`, holds while its outcome is unknown."""

    def is_unknown(effect: models.Effect) -> bool:
        return effect.status == EffectStatus.UNKNOWN

    effect = wait_while(is_unknown, get_effect, effect_id, query.wait, request, response)
    return Effect.of(effect)


@router.post("/effects/{uuid:effect_id}/resolve", response=Effect)
def resolve_effect(request: ApiRequest, effect_id: UUID, body: NewResolution) -> Effect:
    """Say what became of an effect whose outcome is unknown."""
    resolving.resolve(
        actor=request.auth,
        effect_id=effect_id,
        outcome=Resolution(body.outcome),
        result=body.result,
        message=body.message or "",
    )
    return Effect.of(get_effect(request.auth, effect_id))


@router.post("/effects/{uuid:effect_id}/report", response=Effect)
def report_effect(request: ApiRequest, effect_id: UUID, body: NewReport) -> Effect:
    """Say how an action that the calling agent claimed has gone."""
    claims.report(
        actor=request.auth,
        effect_id=effect_id,
        status=EffectStatus(body.outcome),
        start=body.start,
        result=body.result,
        error=body.error or "",
    )
    return Effect.of(get_effect(request.auth, effect_id))
