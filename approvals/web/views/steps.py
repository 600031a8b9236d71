"""The page on which an admin describes a step."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from approvals.domain import schemas, secrets, summaries
from approvals.domain.errors import Invalid
from approvals.domain.rules.rule import SELECTORS
from approvals.domain.rules.steps import StepDescription, without_marks
from approvals.domain.states import ReviewStatus, StepKind
from approvals.domain.values import JsonObject, digest
from approvals.models import Agent
from approvals.queries.actors import Actor
from approvals.queries.rule_checks import rules_changed_by, warnings_about_step
from approvals.queries.steps import last_call, own_schema
from approvals.services.steps import describe_step
from approvals.web.facts import facts
from approvals.web.forms.steps import StepForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page
from approvals.web.picture import step_url


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def step_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    name, kind, step = (request.GET.get(key, "").strip() for key in ("agent", "kind", "step"))
    if kind not in SELECTORS:
        raise Invalid.field("kind", _("Choose a tool, a node or an action."))
    blank = StepDescription.read({"agent": name, kind: step})
    agent = get_object_or_404(Agent, name=name)
    start = agent.description_of(blank.kind, step) or blank
    schema, version = own_schema(agent, blank.kind, step), digest(start.written())
    form = StepForm(request.POST if request.method == "POST" else None, start=start, schema=schema)
    changed = rules_changed_by(form.step) if form.is_valid() else []
    shown = digest([[rule.name, was, now] for rule, was, now in changed])
    is_saving = form.is_bound and "intent" not in request.POST
    is_stale = is_saving and request.POST.get("version") != version
    is_unconfirmed = is_saving and changed and request.POST.get("shown") != shown
    if is_saving and form.is_valid() and not (is_stale or is_unconfirmed):
        try:
            describe_step(actor=actor, step=form.step)
            return redirect("approvals:agent", agent.name)
        except Invalid as invalid:
            form.show_problems(invalid)
    context = {
        "agent": agent,
        "form": form,
        "version": version,
        "changed": changed,
        "shown": shown,
        "is_stale": is_stale,
        "is_unconfirmed": is_unconfirmed,
        "warnings": warnings_about_step(form.step),
        "waiting": agent.reviews.filter(name=step, status=ReviewStatus.PENDING).count(),
        "rule_url": step_url("new_rule", agent.name, blank.kind, step),
        **_preview(agent, blank.kind, form.step, schema),
    }
    status = 409 if is_stale else 422 if is_saving else 200
    return render(request, "approvals/rules/step.html", context, status=status)


def _preview(
    agent: Agent, kind: StepKind, step: StepDescription, schema: JsonObject
) -> dict[str, Any]:
    review, args = last_call(agent, kind, step.name)
    if review and review.is_question:
        return {"title": review.title, "asks": True}
    if not (review or args):
        return {}
    if review and review.schema:
        schema = without_marks(review.schema)
    marked = step.marked(schema or schemas.infer(args), args)
    args = secrets.masked(args, marked)
    was_the_admins = review and any(review.summary == e.summary for e in agent.descriptions)
    template = step.summary or (review.summary if review and not was_the_admins else "")
    return {
        "title": summaries.summarize(step.name, template, args, marked),
        "rows": facts(args, marked),
    }
