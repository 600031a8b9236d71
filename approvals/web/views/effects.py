"""Settling an unknown outcome."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from approvals.accounts.actors import Actor
from approvals.domain.errors import Unconfirmed
from approvals.domain.states import Resolution
from approvals.reviews.effects import resolving
from approvals.reviews.effects.queries import get_effect
from approvals.web.confirmations import Confirming
from approvals.web.forms.decisions import DecisionDraft, ResolutionForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import page
from approvals.web.views.reviews import show_review


@require_POST
@page
@idempotent
def resolve(request: HttpRequest, actor: Actor, effect_id: UUID) -> HttpResponse:
    effect = get_effect(actor, effect_id)
    review, form = effect.review, ResolutionForm(request.POST, effect=effect)
    if not form.is_valid():
        draft = DecisionDraft.of(review, {})
        return show_review(request, actor, draft, status=422, resolution=form)
    message = form.cleaned_data["message"]
    outcome = Resolution(form.cleaned_data["outcome"])
    confirming = Confirming(request)
    try:
        resolving.resolve(
            actor=actor,
            effect_id=effect_id,
            outcome=outcome,
            result=message if form.gives_result else None,
            message=message,
            confirmation=confirming.given(),
        )
    except Unconfirmed as need:
        draft, prompt = DecisionDraft.of(review, {}), confirming.prompt(need, review)
        return show_review(request, actor, draft, status=422, resolution=form, prompt=prompt)
    return redirect(review)
