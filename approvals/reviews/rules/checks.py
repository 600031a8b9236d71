"""What is wrong with a rule, given the agents and the people that there are."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from approvals.accounts import people
from approvals.domain.states import StepKind
from approvals.models import Agent, Revision
from approvals.policy import clauses, conditions, references
from approvals.policy.rule import ANY, Rule
from approvals.policy.sentences import sentence
from approvals.policy.steps import StepDescription
from approvals.reviews.agents.steps import described_schema, known_steps, step_schema
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared import money, schemas
from sayso_client.shared.language import any_of, gettext_noop
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject

_MOST_WARNINGS = 5
_LATEST = 100
_NOT_IN_ANY_AGENT = {
    StepKind.TOOL: gettext_noop("No agent has a tool named {step}."),
    StepKind.NODE: gettext_noop("No agent has a node named {step}."),
}
_NOT_IN_THIS_AGENT = {
    StepKind.TOOL: gettext_noop("The {agent} agent has no tool named {step}."),
    StepKind.NODE: gettext_noop("The {agent} agent has no node named {step}."),
}


class RuleChecker:
    """It reads the agents, their steps and the people once, however many rules it is given."""

    def __init__(self) -> None:
        self._known_steps, self._schema = cache(known_steps), cache(step_schema)

    @cached_property
    def _agents(self) -> dict[str, Agent]:
        return {agent.name: agent for agent in Agent.objects.all()}

    @cached_property
    def _members(self) -> dict[str, set[str]]:
        return people.members()

    def _loaded(self, rule: Rule) -> list[Agent]:
        return [a for name, a in self._agents.items() if rule.agent in (ANY, name) and a.nodes]

    def unknown_step(self, rule: Rule) -> str:
        """Say so if the rule names a step that its agent does not have, and so guards nothing."""
        alike = (name for name in self._agents if _bare(name) == _bare(rule.agent))
        if rule.agent not in self._agents and (meant := next(alike, None)):
            words = _("There is no agent {agent}. Did you mean {nearest}?")
            return words.format(agent=rule.agent, nearest=meant)
        agents = self._loaded(rule)
        if rule.dynamic or rule.step == ANY or rule.kind == StepKind.ACTION or not agents:
            return ""
        if any(rule.step in (a.nodes if rule.node else a.tools) for a in agents):
            return ""
        steps = sorted({step for agent in agents for step in self._known_steps(agent, rule.kind)})
        if rule.step in steps:
            return ""
        nearest = difflib.get_close_matches(rule.step.lower(), steps, n=3, cutoff=0)
        lacks = _NOT_IN_ANY_AGENT if rule.agent == ANY else _NOT_IN_THIS_AGENT
        why = _(lacks[rule.kind]).format(agent=rule.agent, step=rule.step)
        hint = _("The nearest: {steps}.").format(steps=", ".join(nearest))
        return f"{why} {hint}" if nearest else why

    def warnings_about(self, rule: Rule) -> list[str]:
        warnings = []
        if rule.kind != StepKind.ACTION and rule.agent != ANY and not self._loaded(rule):
            words = _("The agent {agent} is not loaded, so this rule cannot be checked.")
            warnings.append(words.format(agent=rule.agent))
        members = self._members if rule.then == "review" else {}
        tables = [rule.groups, *(rule.route.to.values() if rule.route else ())]
        counts = {groups: _count(members, (*groups, *rule.escalate_to)) for groups in tables}
        short = [(groups, have) for groups, have in counts.items() if have < rule.approvals]
        for groups, have in short[:_MOST_WARNINGS] if rule.then == "review" else ():
            words = (
                _(
                    "Nobody can satisfy this rule: it needs {needed} from {groups}, "
                    "where there is 1."
                )
                if have == 1
                else _(
                    "Nobody can satisfy this rule: it needs {needed} from {groups}, "
                    "where there are {have}."
                )
            )
            warnings.append(words.format(needed=rule.approvals, groups=any_of(groups), have=have))
        if rule.exception_to and not any(
            each.name == rule.exception_to and each.takes_exceptions for each in current_rules()
        ):
            words = _("It is no exception to “{rule}”, which is not a review rule for one person.")
            warnings.append(words.format(rule=rule.exception_to))
        schema = self._schema(rule.agent, rule.kind, rule.step)
        return warnings + _unknown_names(rule, schema) + _amounts_without_currency(rule, schema)


def unknown_step(rule: Rule) -> str:
    return RuleChecker().unknown_step(rule)


def warnings_about(rule: Rule) -> list[str]:
    return RuleChecker().warnings_about(rule)


def orphans() -> list[tuple[Rule, str]]:
    checker = RuleChecker()
    return [(rule, why) for rule in current_rules() if (why := checker.unknown_step(rule))]


def undeclared_sources(agent: Agent, rules: Iterable[Rule]) -> list[str] | None:
    """Name the nodes whose values a rule on `origin()` would pass, if they were sources.

    Give None if no rule asks where a value came from, or every such value has a known origin.
    """
    asking = [rule for rule in rules if "origin(" in (rule.when or "").replace(" ", "")]
    declared = {step.name for step in agent.descriptions if step.source}
    plain = [name for name in agent.nodes if name not in agent.picture.get("tools_of", {})]
    if not (asking and plain):
        return None
    latest = Revision.objects.filter(review__agent=agent, number=1).order_by("-id")
    traced = [
        each["values"] for each in latest.values_list("evidence", flat=True)[:_LATEST] if each
    ]
    if not traced:  # Nothing says yet which of its nodes matter.
        return None if declared or agent.picture.get("tools_of") else plain
    named = {e["source"] for values in traced for e in values.values() if e.get("by") == "node"}
    # Until 0.3.0 evidence kept only the last part of a node's path.
    found = [name for name in plain if {name, name.rpartition("/")[2]} & named]
    return [name for name in found if name not in declared] or None


def warnings_about_step(step: StepDescription) -> list[str]:
    agent = Agent.objects.filter(name=step.agent).first()
    own = described_schema(agent, step) if agent else {}
    fields = schemas.outlined_fields(own)
    words = _("{step} has no field named {field}.")
    unknown = [name for name in step.fields if fields and name not in (*fields, *step.varies)]
    marked = [name for name in step.money if money.KEYWORD in fields.get(name, {})]
    kept = _("The code already marks {field} as money, and its mark stands.")
    return [
        *(words.format(step=step.name, field=name) for name in unknown),
        *(kept.format(field=name) for name in marked),
    ]


def rules_changed_by(step: StepDescription) -> list[tuple[Rule, str, str]]:
    """Give each rule that would read or work otherwise under this description, and both ways."""
    if (agent := Agent.objects.filter(name=step.agent).first()) is None:
        return []
    own, old = described_schema(agent, step), agent.description_of(step.kind, step.name)
    before, after = old.marked(own) if old else own, step.marked(own)
    fields = schemas.outlined_fields(own)
    # Digits in a text field count as a number once it is money.
    retyped = step.money.keys() ^ (old.money if old else {}).keys()
    retyped = {n for n in retyped if fields.get(n, {}).get("type") not in ("integer", "number")}
    hidden = set(step.secret) - set(old.secret if old else ())
    kind = StepKind.ACTION if step.kind == StepKind.TOOL or step.answers else step.kind
    changed = []
    for rule in current_rules():
        if any(rule.covers(step.agent, each, step.name) for each in (step.kind, kind)):
            was, now = sentence(rule, before), sentence(rule, after)
            counted = {n for _kind, names in references.totals_in(rule.when or "") for n in names}
            if was != now or retyped & {*references.fields_in(rule.when or "")} or hidden & counted:
                changed.append((rule, was, now))
    return changed


def _unknown_names(rule: Rule, schema: JsonObject) -> list[str]:
    when = rule.when or "true"
    variables = references.unknown_variables(when, conditions.compiled(when).variables())
    words = _("The condition uses {name}, which is not args, name, agent or requester.")
    warnings = [words.format(name=name) for name in variables]
    if fields := schemas.outlined_fields(schema):
        by = [rule.route.by] if rule.route else []
        routed = [name if name in fields else name.partition(".")[0] for name in by]
        used = [*(rule.editable or ()), *rule.bounds, *references.fields_in(when), *routed]
        named = dict.fromkeys(used)
        words = _("{step} has no field named {field}.")
        warnings += [words.format(step=rule.step, field=n) for n in named if n not in fields]
    return warnings


def _amounts_without_currency(rule: Rule, schema: JsonObject) -> list[str]:
    """500 yen and 500 pounds are the same number to a condition that does not say which."""
    parts = clauses.read(rule.when or "") or []
    currencies = clauses.currency_fields(schema)
    is_fixed = any(
        p.operand.removeprefix("args.") in currencies and p.comparison == "==" for p in parts
    )
    for part in parts if currencies and not is_fixed else ():
        field = clauses.describe(part.operand, schema)[1]
        is_amount = money.KEYWORD in field or "amount" in part.operand
        if is_amount and type(part.value) in (int, float) and not money.currency_of(field, {}):
            return [_("This amount is in whatever currency the call has. Say which one.")]
    return []


def _bare(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip(".,;")


def _count(members: Mapping[str, set[str]], groups: Iterable[str]) -> int:
    return len({key for name in groups for key in members.get(name.casefold(), ())})
