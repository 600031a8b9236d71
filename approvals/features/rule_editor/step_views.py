"""The page on which an admin describes a step."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.domain import summaries
from approvals.domain.answers import REASON, arguments_of
from approvals.domain.errors import Invalid
from approvals.domain.states import ReviewStatus, StepKind
from approvals.features.rule_editor.picture import step_url
from approvals.features.rule_editor.step_forms import StepForm
from approvals.features.rule_editor.suggested_steps import as_approval
from approvals.models import Agent, Review
from approvals.policy.described import filled
from approvals.policy.rule import SELECTORS
from approvals.policy.steps import StepDescription, without_marks
from approvals.reviews import changes
from approvals.reviews.agents.steps import (
    describe_query,
    described_schema,
    last_call,
    last_question,
)
from approvals.reviews.changes.rules import DescribeStep
from approvals.reviews.queries import get_request
from approvals.reviews.rules.checks import rules_changed_by, unknown_step, warnings_about_step
from approvals.web.facts import facts
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page
from sayso_client.shared import schemas, secrets
from sayso_client.shared.values import JsonObject, digest


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def step_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    name, kind, step = (request.GET.get(key, "").strip() for key in ("agent", "kind", "step"))
    if kind not in SELECTORS:
        raise Invalid.field("kind", _("Choose a tool, a node or an action."))
    blank = StepDescription.read({"agent": name, kind: step})
    agent = get_object_or_404(Agent.objects, name=name)
    stored = agent.description_of(blank.kind, step)
    stored = stored if stored and stored.identity == blank.identity else blank
    question = _question(request, actor, agent, blank)
    start, version = _suggested(request, stored, question), digest(stored.written())
    is_treating = "question" in request.GET
    asks_approval = question and (is_treating or start.answers or request.POST.get("approve"))
    schema = (
        schemas.infer(arguments_of(question.args))
        if question and asks_approval
        else described_schema(agent, start)
    )
    form = StepForm(request.POST if request.method == "POST" else None, start=start, schema=schema)
    form.needs_answers = is_treating
    changed = rules_changed_by(form.step) if form.is_valid() else []
    shown = digest([[rule.name, was, now] for rule, was, now in changed])
    is_saving = form.is_bound and "intent" not in request.POST
    is_stale = is_saving and request.POST.get("version") != version
    is_unconfirmed = is_saving and changed and request.POST.get("shown") != shown
    if is_saving and form.is_valid() and not (is_stale or is_unconfirmed):
        with form.catching_problems():
            waiting = changes.submit(actor=actor, change=DescribeStep(step=form.step))
            return redirect(waiting or _afterwards(request, agent, question))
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
        "rule_url": step_url(
            "new_rule", agent.name, StepKind.ACTION if stored.answers else blank.kind, step
        ),
        "question": question,
        "is_treating": is_treating,
        "treat_url": question
        and not (start.answers or is_treating)
        and f"?{describe_query(question)}",
        **_preview(agent, blank.kind, form.step, schema, question),
    }
    status = 409 if is_stale else 422 if is_saving else 200
    return render(request, "approvals/rules/step.html", context, status=status)


def _question(
    request: HttpRequest, actor: Actor, agent: Agent, step: StepDescription
) -> Review | None:
    """Give the question that the admin came from, or else the last that the step has asked."""
    try:
        return get_request(actor, UUID(request.GET["question"]))
    except (KeyError, ValueError):
        return last_question(agent, step.kind, step.name)


def _suggested(
    request: HttpRequest, stored: StepDescription, question: Review | None
) -> StepDescription:
    if "source" in request.GET and stored.node:
        return stored.model_copy(update={"source": True})
    if question is None or "question" not in request.GET:
        return stored
    step = as_approval(stored, question.args, question.answer_usage)
    # A task, or a tool that a node calls by hand, is known only from having asked.
    return step.model_copy(update={"dynamic": step.dynamic or bool(unknown_step(step.as_rule()))})


def _afterwards(request: HttpRequest, agent: Agent, question: Review | None) -> str:
    if question and question.run and "question" in request.GET:
        again = question.run.reviews.filter(pause__key=question.pause.key, pause__superseded=False)
        return (again.first() or question).get_absolute_url()
    return reverse("approvals:agent", args=[agent.name])


def _preview(
    agent: Agent, kind: StepKind, step: StepDescription, schema: JsonObject, question: Review | None
) -> dict[str, Any]:
    if step.answers and question:
        args = arguments_of(question.args)
        if not args.keys() >= {*step.answers.fields}:
            return {"title": question.title}
        marked = step.marked(schemas.infer(args), args)
        args = secrets.masked(args, marked)
        shown = {**args, REASON: _("(the reviewer's reason)")}
        return {
            "title": summaries.summarize(step.name, step.summary, args, marked)
            if step.summary
            else question.title,
            "rows": facts(args, marked),
            "sends": [filled(each, shown) for each in (step.answers.approve, step.answers.reject)],
        }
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
