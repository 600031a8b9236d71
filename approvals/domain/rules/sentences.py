"""A rule, read back as a sentence."""

from collections.abc import Sequence

from approvals.domain import money
from approvals.domain.rules import clauses, durations
from approvals.domain.rules.clauses import Clause
from approvals.domain.rules.rule import ANY, Rule
from approvals.domain.values import JsonObject, dumps


def sentence(rule: Rule, schema: JsonObject) -> str:
    agent = "any agent" if rule.agent == ANY else f"the {rule.agent} agent"
    step = f"any {rule.kind}" if rule.step == ANY else rule.step
    verb = "asks a question at" if rule.questions_only else "reaches" if rule.node else "calls"
    start = f"When {agent} {verb} {step}" + (
        f" and {_condition(rule.when, schema)}" if rule.when else ""
    )
    if rule.then != "review":
        return f"{start}, it {'runs without review' if rule.then == 'allow' else 'is refused'}."
    act = "answer" if rule.questions_only else "approve"
    return " ".join([f"{start}, {people(rule, rule.approvals)} must {act}.", *_terms(rule)])


def people(rule: Rule, count: int) -> str:
    return f"{'one person' if count == 1 else f'{count} people'} from {' or '.join(rule.groups)}"


def _terms(rule: Rule) -> list[str]:
    terms = ["Whoever asked for it may not."] * rule.bars_requester
    terms += ["It cannot be decided in bulk."] * (not rule.bulk)
    terms += ["It can be decided only in the browser."] * rule.browser_only
    if rule.editable is not None:
        fields = " and ".join(rule.editable)
        terms.append(f"They may edit only {fields}." if fields else "They may not edit it.")
    for name, bound in rule.bounds.items():
        terms += [f"They may only {bound.only} {name}."] * bool(bound.only)
        terms += [f"An edit keeps {name} at {bound.min} or more."] * (bound.min is not None)
        terms += [f"An edit keeps {name} at {bound.max} or less."] * (bound.max is not None)
    if rule.escalate_after:
        others = " or ".join(rule.escalate_to)
        terms.append(f"After {durations.show(rule.escalate_after)}, {others} may decide too.")
    if rule.expires_in:
        terms.append(f"It is rejected if undecided after {durations.show(rule.expires_in)}.")
    return terms


def _condition(source: str, schema: JsonObject) -> str:
    if (parts := clauses.read(source)) is None:
        return f"`{source}` is true"
    return " and ".join(_clause(part, parts, schema) for part in parts)


def _clause(clause: Clause, siblings: Sequence[Clause], schema: JsonObject) -> str:
    label, field = clauses.describe(clause.operand, schema)
    value = clause.value
    if type(value) is int and money.KEYWORD in field:
        currency = clauses.currency_in(siblings, field)
        shown = (
            money.show(value, currency) if currency else money.plain(value, clauses.TWO_DECIMALS)
        )
    elif isinstance(value, bool):
        shown = "yes" if value else "no"
    else:
        shown = f"“{value}”" if isinstance(value, str) else dumps(value)
    return f"the {label} {clauses.COMPARISONS[clause.comparison]} {shown}"
