"""The pages for agents and their rules, for admins and for an agent's owners."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from approvals.accounts.actors import Actor, require_auditor, require_manager
from approvals.domain.errors import Invalid
from approvals.domain.states import StepKind
from approvals.domain.summaries import humanize
from approvals.features.rule_editor.forms import RuleForm
from approvals.features.rule_editor.picture import step_url, steps_of
from approvals.models import Agent, StoredRule
from approvals.policy.rule import ANY, SELECTORS, Rule, SuspendedRule
from approvals.policy.sentences import sentence
from approvals.reviews import changes
from approvals.reviews.agents import services as agents
from approvals.reviews.agents.steps import schema_for
from approvals.reviews.changes.base import Change
from approvals.reviews.changes.rules import (
    AddRule,
    ChangeRule,
    DeleteRule,
    SetOwners,
    Unpause,
    UnpauseAll,
)
from approvals.reviews.rules import trials
from approvals.reviews.rules.checks import RuleChecker, undeclared_sources
from approvals.reviews.rules.impact import Impact, impact_of
from approvals.reviews.rules.queries import current_rules
from approvals.web.forms.people import OwnersForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page, manager_page, page
from sayso_client.shared.values import digest


@dataclass(frozen=True)
class Reading:
    """A rule in words, with what is wrong with it."""

    rule: Rule
    pk: int | None
    sentence: str
    orphaned: str
    warnings: list[str]
    is_suspended: bool

    @classmethod
    def of(cls, rule: Rule) -> "Reading":
        return cls.of_each([(rule, None)])[0]

    @classmethod
    def of_each(cls, rules: Iterable[tuple[Rule, int | None]]) -> "list[Reading]":
        checker, beside = RuleChecker(), current_rules()
        suspended = {each.name for each in beside if isinstance(each, SuspendedRule)}
        return [
            cls(
                rule,
                pk,
                sentence(rule, schema_for(rule), beside=beside),
                checker.unknown_step(rule),
                checker.warnings_about(rule),
                rule.name in suspended,
            )
            for rule, pk in rules
        ]


@require_safe
@page
def overview(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.owned_agents:
        require_auditor(actor)
    stored = StoredRule.objects.all()
    readings = Reading.of_each(
        (each.rule, each.pk) for each in stored if actor.reads_all or actor.manages(each.rule.agent)
    )
    managed = [a for a in Agent.objects.order_by("-hosted", "name") if actor.manages(a.name)]
    template = f"approvals/rules/{'read_only' if actor.is_auditor else 'overview'}.html"
    return render(request, template, {"agents": managed, "readings": readings})


@require_POST
@admin_page
def pause_all(request: HttpRequest, actor: Actor) -> HttpResponse:
    if "unpause" in request.POST:
        return redirect(changes.submit(actor=actor, change=UnpauseAll()) or "approvals:rules")
    agents.set_paused(actor=actor, agent=None, paused=True)
    return redirect("approvals:rules")


@require_http_methods(["GET", "HEAD", "POST"])
@page
def agent_page(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    require_manager(actor, name)
    agent = get_object_or_404(Agent.objects, name=name)
    owners = OwnersForm(request.POST, initial={"owners": agent.owners})
    if "pause" in request.POST:
        agents.set_paused(actor=actor, agent=agent, paused=True)
        return redirect(request.path)
    if "owners" in request.POST and owners.is_valid():
        group = owners.cleaned_data["owners"]
        change = SetOwners(agent=name, group=group and group.name)
        return redirect(changes.submit(actor=actor, change=change) or request.path)
    if "unpause" in request.POST:
        return redirect(changes.submit(actor=actor, change=Unpause(agent=name)) or request.path)
    stored = [each for each in StoredRule.objects.all() if each.rule.agent in (ANY, name)]
    steps = steps_of(agent, [each.rule for each in stored])
    every = {(e.kind, e.name): e for step in steps for e in (step, *step.tools)}.values()
    context = {
        "agent": agent,
        "owners": OwnersForm(initial={"owners": agent.owners}),
        "steps": steps,
        "dangers": [each for each in every if each.is_a_danger],
        "readings": Reading.of_each((each.rule, each.pk) for each in stored),
        "sources": [
            (node, step_url("step", name, StepKind.NODE, node) + "&source=1")
            for node in undeclared_sources(agent, (each.rule for each in stored)) or ()
        ],
    }
    return render(request, "approvals/rules/agent.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@page
@idempotent
def new_rule(request: HttpRequest, actor: Actor) -> HttpResponse:
    agent, kind, step = (request.GET.get(key, "").strip() for key in ("agent", "kind", "step"))
    require_manager(actor, agent)
    if kind not in SELECTORS:
        raise Invalid.field("kind", _("Choose a tool, a node or an action."))
    name = base = f"Every {kind}" if step == ANY else humanize(step)[:140] or "Rule"
    numbers = count(2)
    while StoredRule.objects.filter(name__iexact=name).exists():
        name = f"{base} {next(numbers)}"
    return _editor(request, actor, Rule.read({"name": name, "agent": agent, kind: step}), None)


@require_http_methods(["GET", "HEAD", "POST"])
@manager_page
@idempotent
def edit_rule(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    stored = get_object_or_404(StoredRule, pk=pk)
    require_manager(actor, stored.rule.agent)
    return _editor(request, actor, stored.rule, stored)


@require_POST
@manager_page
@idempotent
def delete_rule(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    stored = get_object_or_404(StoredRule, pk=pk)
    return _submit(actor, DeleteRule(old=stored.rule), stored.rule)


def _editor(
    request: HttpRequest, actor: Actor, start: Rule, stored: StoredRule | None
) -> HttpResponse:
    form = RuleForm(request.POST if request.method == "POST" else None, start=start)
    version, intent = digest(start.written()) if stored else "", request.POST.get("intent", "save")
    is_valid, status, conflict = form.is_valid(), 200, ""
    impact = impact_of([form.rule]) if is_valid else Impact()
    if form.is_bound and intent == "save" and request.POST.get("version", "") != version:
        status, conflict = 409, sentence(start, form.schema)
    elif is_valid and intent == "save" and impact and request.POST.get("impact") != impact.digest:
        return _confirmation(request, form, impact)
    elif is_valid and intent == "save":
        with form.catching_problems():
            change = ChangeRule(old=start, rule=form.rule) if stored else AddRule(rule=form.rule)
            return _submit(actor, change, form.rule)
    others = [each for each in StoredRule.objects.all() if each != stored]
    # A total takes queries for each past call, which is too slow to follow someone's typing.
    is_quick = "recent_" not in (form.rule.when or "")
    is_tried = not form.errors and (is_quick or intent == "try")
    context = {
        "form": form,
        "stored": stored,
        "step_url": actor.is_admin
        and ANY not in (start.agent, start.step)
        and Agent.objects.filter(name=start.agent).exists()
        and step_url("step", start.agent, start.kind, start.step),
        "version": version,
        "conflict": conflict,
        "impact": impact,
        "reading": None if form.errors else Reading.of(form.rule),
        "trial": is_tried and trials.try_on_history(form.rule, beside=[o.rule for o in others]),
        "readings": Reading.of_each(
            (each.rule, each.pk)
            for each in others
            if each.rule.covers(start.agent, start.kind, start.step)
        ),
    }
    is_refused = form.errors and intent == "save"
    return render(
        request, "approvals/rules/editor.html", context, status=422 if is_refused else status
    )


def _confirmation(request: HttpRequest, form: RuleForm, impact: Impact) -> HttpResponse:
    """Ending waiting requests cannot be taken back, so it is a step of its own."""
    own = ("csrfmiddlewaretoken", "impact", "intent")
    typed = [(k, v) for k, values in request.POST.lists() if k not in own for v in values]
    context = {"typed": typed, "impact": impact, "reading": Reading.of(form.rule)}
    return render(request, "approvals/rules/confirm.html", context, status=422)


def _submit(actor: Actor, change: Change, rule: Rule) -> HttpResponse:
    if waiting := changes.submit(actor=actor, change=change):
        return redirect(waiting)
    if Agent.objects.filter(name=rule.agent).exists():
        return redirect("approvals:agent", rule.agent)
    return redirect("approvals:rules")
