"""A rule, read back as a sentence."""

from collections.abc import Sequence

from approvals.domain import money
from approvals.domain.language import all_of, any_of, gettext_noop
from approvals.domain.language import gettext as _
from approvals.domain.rules import clauses, durations
from approvals.domain.rules.clauses import Clause
from approvals.domain.rules.rule import ANY, Bound, Rule
from approvals.domain.states import StepKind
from approvals.domain.values import JsonObject, dumps

_ANY_STEP = {
    StepKind.TOOL: gettext_noop("any tool"),
    StepKind.NODE: gettext_noop("any node"),
    StepKind.ACTION: gettext_noop("any action"),
}


def sentence(rule: Rule, schema: JsonObject) -> str:
    event = all_of([_event(rule), *(_conditions(rule.when, schema) if rule.when else ())])
    if rule.then == "allow":
        return _("When {event}, it runs without review.").format(event=event)
    if rule.then == "deny":
        return _("When {event}, it is refused.").format(event=event)
    if rule.questions_only:
        words = _("When {event}, {people} must answer.")
    else:
        words = _("When {event}, {people} must approve.")
    return " ".join([words.format(event=event, people=people(rule, rule.approvals)), *_terms(rule)])


def people(rule: Rule, count: int) -> str:
    words = _("one person from {groups}") if count == 1 else _("{count} people from {groups}")
    return words.format(count=count, groups=any_of(rule.groups))


def _event(rule: Rule) -> str:
    agent = _("any agent") if rule.agent == ANY else _("the {name} agent").format(name=rule.agent)
    step = _(_ANY_STEP[rule.kind]) if rule.step == ANY else rule.step
    if rule.questions_only:
        words = _("{agent} asks a question at {step}")
    else:
        words = _("{agent} reaches {step}") if rule.node else _("{agent} calls {step}")
    return words.format(agent=agent, step=step)


def _terms(rule: Rule) -> list[str]:
    terms = [_("Whoever asked for it may not.")] * rule.bars_requester
    terms += [_("It cannot be decided in bulk.")] * (not rule.bulk)
    terms += [_("It can be decided only in the browser.")] * rule.browser_only
    if rule.editable:
        terms.append(_("They may edit only {fields}.").format(fields=all_of(rule.editable)))
    elif rule.editable is not None:
        terms.append(_("They may not edit it."))
    for name, bound in rule.bounds.items():
        terms += _limits(name, bound)
    if rule.escalate_after:
        time, groups = durations.show(rule.escalate_after), any_of(rule.escalate_to)
        terms.append(_("After {time}, {groups} may decide too.").format(time=time, groups=groups))
    if rule.expires_in:
        time = durations.show(rule.expires_in)
        terms.append(_("It is rejected if undecided after {time}.").format(time=time))
    return terms


def _limits(name: str, bound: Bound) -> list[str]:
    limits = [_("They may only lower {field}.")] * (bound.only == "lower")
    limits += [_("They may only raise {field}.")] * (bound.only == "raise")
    limits += [_("An edit keeps {field} at {min} or more.")] * (bound.min is not None)
    limits += [_("An edit keeps {field} at {max} or less.")] * (bound.max is not None)
    return [each.format(field=name, min=bound.min, max=bound.max) for each in limits]


def _conditions(source: str, schema: JsonObject) -> list[str]:
    if (parts := clauses.read(source)) is None:
        return [_("`{condition}` is true").format(condition=source)]
    return [_clause(part, parts, schema) for part in parts]


def _clause(clause: Clause, siblings: Sequence[Clause], schema: JsonObject) -> str:
    label, field = clauses.describe(clause.operand, schema)
    value = clause.value
    if type(value) is int and money.KEYWORD in field:
        currency = clauses.currency_in(siblings, field)
        shown = (
            money.show(value, currency) if currency else money.plain(value, clauses.TWO_DECIMALS)
        )
    elif isinstance(value, bool):
        shown = _("yes") if value else _("no")
    else:
        shown = _("“{value}”").format(value=value) if isinstance(value, str) else dumps(value)
    # A field is named by the agent, so no translation can know which article it takes.
    the = _("the {field}") if clause.operand.startswith("args.") else _("the {measure}")
    subject = the.format(field=label, measure=label)
    return _(clauses.COMPARISONS[clause.comparison]).format(subject=subject, value=shown)
