"""The admin's pages for agents and their rules."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.domain.errors import Invalid
from approvals.domain.rules.rule import ANY, SELECTORS, Rule
from approvals.domain.rules.sentences import sentence
from approvals.domain.states import StepKind
from approvals.domain.summaries import humanize
from approvals.domain.values import digest
from approvals.models import Agent, StoredRule
from approvals.queries import trials
from approvals.queries.actors import Actor
from approvals.queries.rule_checks import undeclared_sources, unknown_step, warnings_about
from approvals.queries.rule_impact import Impact, impact_of
from approvals.queries.steps import schema_for
from approvals.services import agents, rules
from approvals.web.forms.rules import RuleForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page, auditor_page
from approvals.web.picture import step_url, steps_of


@dataclass(frozen=True)
class Reading:
    """A rule in words, with what is wrong with it."""

    rule: Rule
    pk: int | None
    sentence: str
    orphaned: str
    warnings: list[str]

    @classmethod
    def of(cls, rule: Rule, pk: int | None = None) -> "Reading":
        words = sentence(rule, schema_for(rule))
        return cls(rule, pk, words, unknown_step(rule), warnings_about(rule))


@require_safe
@auditor_page
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    readings = [Reading.of(stored.rule, stored.pk) for stored in StoredRule.objects.all()]
    context = {"agents": Agent.objects.order_by("-hosted", "name"), "readings": readings}
    return render(
        request, f"approvals/rules/{'overview' if actor.is_admin else 'read_only'}.html", context
    )


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def agent_page(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    agent = get_object_or_404(Agent, name=name)
    if request.method == "POST":
        agents.set_paused(actor=actor, agent=agent, paused="pause" in request.POST)
        return redirect("approvals:agent", name)
    stored = [each for each in StoredRule.objects.all() if each.rule.agent in (ANY, name)]
    steps = steps_of(agent, [each.rule for each in stored])
    every = {(e.kind, e.name): e for step in steps for e in (step, *step.tools)}.values()
    context = {
        "agent": agent,
        "steps": steps,
        "dangers": [each for each in every if each.is_a_danger],
        "readings": [Reading.of(each.rule, each.pk) for each in stored],
        "sources": [
            (node, step_url("step", name, StepKind.NODE, node) + "&source=1")
            for node in undeclared_sources(agent, (each.rule for each in stored)) or ()
        ],
    }
    return render(request, "approvals/rules/agent.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def new_rule(request: HttpRequest, actor: Actor) -> HttpResponse:
    agent, kind, step = (request.GET.get(key, "").strip() for key in ("agent", "kind", "step"))
    if kind not in SELECTORS:
        raise Invalid.field("kind", _("Choose a tool, a node or an action."))
    name = base = f"Every {kind}" if step == ANY else humanize(step)[:140] or "Rule"
    for number in range(2, StoredRule.objects.count() + 3):
        if StoredRule.objects.filter(name__iexact=name).exists():
            name = f"{base} {number}"
    return _editor(request, actor, Rule.read({"name": name, "agent": agent, kind: step}), None)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def edit_rule(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    stored = get_object_or_404(StoredRule, pk=pk)
    return _editor(request, actor, stored.rule, stored)


@require_POST
@admin_page
@idempotent
def delete_rule(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    stored = get_object_or_404(StoredRule, pk=pk)
    rules.delete_rule(actor=actor, stored=stored)
    return _back_from(stored.rule)


def _editor(
    request: HttpRequest, actor: Actor, start: Rule, stored: StoredRule | None
) -> HttpResponse:
    form = RuleForm(request.POST if request.method == "POST" else None, start=start)
    version, intent = digest(start.written()) if stored else "", request.POST.get("intent", "save")
    is_valid, status, conflict = form.is_valid(), 200, ""
    impact = impact_of([form.rule]) if is_valid else Impact()
    if form.is_bound and intent == "save" and request.POST.get("version", "") != version:
        status, conflict = 409, sentence(start, form.schema)
    elif is_valid and intent == "save" and impact and request.POST.get("impact") != str(impact):
        status = 422  # They have yet to see what it would do to the backlog.
    elif is_valid and intent == "save":
        try:
            rules.save_rule(actor=actor, rule=form.rule, replacing=stored)
            return _back_from(form.rule)
        except Invalid as invalid:
            form.show_problems(invalid)
    others = [each for each in StoredRule.objects.all() if each != stored]
    # A total takes queries for each past call, which is too slow to follow someone's typing.
    is_quick = "recent_" not in (form.rule.when or "")
    is_tried = not form.errors and (is_quick or intent == "try" or status == 422)
    context = {
        "form": form,
        "stored": stored,
        "step_url": ANY not in (start.agent, start.step)
        and Agent.objects.filter(name=start.agent).exists()
        and step_url("step", start.agent, start.kind, start.step),
        "version": version,
        "conflict": conflict,
        "impact": impact,
        "unconfirmed": status == 422,
        "reading": None if form.errors else Reading.of(form.rule),
        "trial": is_tried and trials.try_on_history(form.rule, beside=[o.rule for o in others]),
        "readings": [
            Reading.of(each.rule, each.pk)
            for each in others
            if each.rule.covers(start.agent, start.kind, start.step)
        ],
    }
    is_refused = form.errors and intent == "save"
    return render(
        request, "approvals/rules/editor.html", context, status=422 if is_refused else status
    )


def _back_from(rule: Rule) -> HttpResponse:
    if Agent.objects.filter(name=rule.agent).exists():
        return redirect("approvals:agent", rule.agent)
    return redirect("approvals:rules")
