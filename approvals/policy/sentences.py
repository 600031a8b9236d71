"""A rule, read back as a sentence."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from approvals.domain.previews import amount_fields
from approvals.domain.states import Factor, StepKind
from approvals.domain.summaries import agent_label
from approvals.policy import clauses, durations
from approvals.policy.clauses import Clause
from approvals.policy.quorum import Progress
from approvals.policy.rule import ANY, Bound, Rule
from approvals.policy.verdicts import Requirement
from sayso_client.shared import money, schemas
from sayso_client.shared.language import all_of, any_of, gettext_noop, quoted
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import Json, JsonObject, dumps

_ANY_STEP = {
    StepKind.TOOL: gettext_noop("any tool"),
    StepKind.NODE: gettext_noop("any node"),
    StepKind.ACTION: gettext_noop("any action"),
}


def sentence(rule: Rule, schema: JsonObject, *, beside: Iterable[Rule] = ()) -> str:
    event = all_of([_event(rule), *_conditions(rule.when or "", schema)])
    if rule.then == "allow":
        return " ".join([_allowing(rule, event, beside), *_watching(rule, schema)])
    if rule.then == "deny":
        return _("When {event}, it is refused.").format(event=event)
    if rule.questions_only:
        words = _("When {event}, {people} must answer.")
    else:
        words = _("When {event}, {people} must approve.")
    opening = words.format(event=event, people=people(rule, rule.approvals))
    return " ".join([opening, *_terms(rule, schema)])


def people(rule: Rule, count: int) -> str:
    if isinstance(rule, Requirement) and rule.person:
        return rule.person_name
    if rule.route:
        if count == 1:
            words = _("one person from the group for its {field}")
        else:
            words = _("{count} people from the group for its {field}")
        return words.format(count=count, field=_field(rule.route.by))
    words = _("one person from {groups}") if count == 1 else _("{count} people from {groups}")
    return words.format(count=count, groups=any_of(rule.groups))


def people_by_stage(progress: Progress) -> list[list[str]]:
    """Say who is still needed, in each stage that is not yet satisfied."""
    stages = []
    for _stage, needed in groupby(progress.needed, key=lambda need: need[0].stage):
        # One person can meet every rule of a stage that names their group.
        most: dict[str, str] = {}
        for rule, count in sorted(needed, key=lambda need: need[1]):
            most[people(rule, 1)] = people(rule, count)
        stages.append(list(most.values()))
    return stages


def _field(path: str) -> str:
    return clauses.describe(f"args.{path}", {})[0]


def _routing(rule: Rule) -> list[str]:
    if rule.route:
        words = _("A value that is not in the table goes to {groups}.")
        return [words.format(groups=any_of(rule.groups))]
    if not (isinstance(rule, Requirement) and rule.routed_by):
        return []
    if rule.routed_as:
        words = _("They approve for the {field} {value}.")
    else:
        words = _("It goes to them because its {field} is not in the table.")
    return [words.format(field=_field(rule.routed_by), value=rule.routed_as)]


def _event(rule: Rule) -> str:
    agent = _("any agent") if rule.agent == ANY else agent_label(rule.agent, _("the {agent} agent"))
    step = _(_ANY_STEP[rule.kind]) if rule.step == ANY else rule.step
    if rule.server:
        step = _("{step} on the server {server}").format(step=step, server=rule.server)
    if rule.questions_only:
        words = _("{agent} asks a question at {step}")
    else:
        words = _("{agent} reaches {step}") if rule.node else _("{agent} calls {step}")
    return words.format(agent=agent, step=step)


def _terms(rule: Rule, schema: JsonObject) -> list[str]:
    terms = [_("Whoever asked for it may not.")] * rule.bars_requester + _routing(rule)
    terms += [_("Whoever started the run may answer its questions too.")] * rule.caller_answers
    if rule.stage > 1:
        words = _("This is stage {stage}, so their turn comes after the earlier stages.")
        terms.append(words.format(stage=rule.stage))
    if rule.confirm == Factor.PASSKEY:
        terms.append(_("They must confirm with a passkey."))
    elif rule.confirm:
        terms.append(_("They must confirm with an authenticator code or a passkey."))
    terms += [_("It cannot be decided in bulk.")] * (not rule.bulk)
    terms += [_("It can be decided only in the browser.")] * rule.browser_only
    if rule.editable:
        terms.append(_("They may edit only {fields}.").format(fields=all_of(rule.editable)))
    elif rule.editable is not None:
        terms.append(_("They may not edit it."))
    for name, bound in rule.bounds.items():
        terms += _limits(name, bound, clauses.describe(f"args.{name}", schema)[1])
    if rule.escalate_after:
        time, groups = durations.show(rule.escalate_after), any_of(rule.escalate_to)
        terms.append(_("After {time}, {groups} may decide too.").format(time=time, groups=groups))
    if rule.expires_in:
        time = durations.show(rule.expires_in)
        terms.append(_("It is rejected if undecided after {time}.").format(time=time))
    if rule.valid_for:
        time = durations.show(rule.valid_for)
        terms.append(_("An approval that is not used in {time} is asked again.").format(time=time))
    return terms


def _limits(name: str, bound: Bound, field: JsonObject) -> list[str]:
    limits = [_("They may only lower {field}.")] * (bound.only == "lower")
    limits += [_("They may only raise {field}.")] * (bound.only == "raise")
    limits += [_("An edit keeps {field} at {min} or more.")] * (bound.min is not None)
    limits += [_("An edit keeps {field} at {max} or less.")] * (bound.max is not None)
    currency = money.currency_of(field, {})
    least, most = (_amount(each, field, currency) or each for each in (bound.min, bound.max))
    return [each.format(field=name, min=least, max=most) for each in limits]


def _amount(value: Json, field: JsonObject, currency: str | None) -> str:
    """Give a money field's value as people write it, and nothing for any other."""
    if (amount := clauses.amount_in(value, field, currency)) is None:
        return ""
    if currency is None:
        return money.plain_major(amount, clauses.TWO_DECIMALS)
    return money.show_major(amount, currency)


def _conditions(source: str, schema: JsonObject) -> list[str]:
    if (parts := clauses.read(source)) is None:
        return [_("`{condition}` is true").format(condition=source)]
    return [_clause(part, parts, schema) for part in parts]


def _clause(clause: Clause, siblings: Sequence[Clause], schema: JsonObject) -> str:
    if (fact := clauses.fact_in(clause.operand)) and (words := _fact(clause, fact[0])):
        return words.format(field=clauses.describe(f"args.{fact[1]}", schema)[0])
    label, field = clauses.describe(clause.operand, schema)
    value = clause.value
    if amount := _amount(value, field, clauses.currency_in(siblings, field)):
        shown = amount
    elif isinstance(value, bool):
        shown = _("yes") if value else _("no")
    else:
        written = money.plain_number(value) if type(value) is float else dumps(value)
        shown = quoted(value) if isinstance(value, str) else written
    # A field is named by the agent, so no translation can know which article it takes.
    the = _("the {field}") if clause.operand.startswith("args.") else _("the {measure}")
    subject = the.format(field=label, measure=label)
    return _(clauses.COMPARISONS[clause.comparison]).format(subject=subject, value=shown)


def _fact(clause: Clause, function: str) -> str:
    if function == "is_new":
        return _("the {field} is new") if clause.holds else _("the {field} has been used before")
    if clause.value not in clauses.ORIGINS or clause.comparison not in ("==", "!="):
        return ""
    words = _(clauses.COMPARISONS[clause.comparison])
    return words.format(subject=_("the {field}"), value=_(clauses.ORIGINS[clause.value]))


def _watching(rule: Rule, schema: JsonObject) -> Iterator[str]:
    if rule.exception_to:
        yield _("It is an exception to “{rule}”.").format(rule=rule.exception_to)
    if rule.spot_check:
        yield _("A random {share} still go to a person.").format(share=rule.spot_check)
    if rule.daily_cap:
        fields = schemas.outlined_fields(schema)
        field = fields.get(next(iter(amount_fields(fields, fields)), ""), {})
        currency = clauses.currency_in(clauses.read(rule.when or "") or [], field)
        cap = _amount(rule.daily_cap, field, currency) or rule.daily_cap
        yield _("It allows at most {cap} in all in 24 hours.").format(cap=cap)


def _allowing(rule: Rule, event: str, beside: Iterable[Rule]) -> str:
    """A stricter rule wins, so beside one, "runs without review" would be untrue."""

    def covers(wide: Rule, narrow: Rule) -> bool:
        return wide.covers(narrow.agent, narrow.kind, narrow.step)

    others = (each for each in beside if each.then != "allow" and each.name != rule.name)
    others = (e for e in others if not (e.name == rule.exception_to and e.takes_exceptions))
    stricter = [each for each in others if covers(each, rule) or covers(rule, each)]
    if always := [each for each in stricter if each.when is None and covers(each, rule)]:
        words = _("When {event}, this would allow it, but {rules} always applies, and wins.")
    elif stricter:
        words = _("When {event}, it is allowed, unless {rules} applies too. A stricter rule wins.")
    else:
        words = _("When {event}, it runs without review.")
    names = any_of(quoted(each.name) for each in always[:1] or stricter[:3])
    return words.format(event=event, rules=names)
