"""The `allow` rules that a step's history supports."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_DOWN, Context, Decimal
from typing import Any

from approvals.domain.states import StepKind
from approvals.domain.summaries import humanize
from approvals.features.autonomy import bounds
from approvals.features.autonomy.calls import Unit
from approvals.features.autonomy.history import LATEST, Case, History, by_people, history_of
from approvals.models import Agent
from approvals.policy import clauses
from approvals.policy.clauses import Clause
from approvals.policy.rule import ANY, Rule
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared import money, secrets
from sayso_client.shared.values import digest, is_same

DEFAULT_ERROR = 0.02
SPOT_CHECK = "10%"
_MOST_VALUES, _MOST_STEPS = 10, 20


@dataclass(frozen=True)
class Suggestion:
    rule: Rule
    covered: list[Case]
    """The evidence that it rests on."""
    spared: int
    out_of: int
    risk: float = bounds.RISK
    limit: Decimal | None = None
    value: Clause | None = None

    @property
    def disagreements(self) -> int:
        return sum(case.is_disputed for case in self.covered)

    @property
    def by_token(self) -> int:
        return sum(case.by_token for case in self.covered)

    @property
    def error_bound(self) -> float:
        return bounds.upper_bound(self.disagreements, len(self.covered), self.risk)


@dataclass
class Finding:
    """For one step, or for its calls in one currency."""

    history: History
    unit: Unit | None
    cases: list[Case]
    """Those that an `allow` could reach."""
    error: float
    exception: str
    suggestions: list[Suggestion] = field(default_factory=list)
    is_allowed_already: bool = False

    @property
    def evidence(self) -> list[Case]:
        return [case for case in self.cases if case.is_evidence]

    @property
    def disputed(self) -> int:
        return sum(case.is_disputed for case in self.cases)

    @property
    def more_needed(self) -> int:
        """Of clean decisions on its smallest amounts, or on any call if it has no amounts."""
        enough = bounds.needed(0, self.error)
        if self.unit is None:
            return max(bounds.needed(self.disputed, self.error) - len(self.evidence), 0)
        ordered = sorted((_value(case), not case.is_disputed) for case in self.evidence)
        return max(enough - next((n for n, c in enumerate(ordered) if not c[1]), len(ordered)), 1)


def find(agent_name: str, error: float, *, start: int = 0) -> tuple[list[Finding], int | None]:
    """Give as many steps as can be read quickly, and the `start` of the next, if there are more."""
    agents = Agent.objects.filter(name=agent_name) if agent_name else Agent.objects.all()
    steps = [(agent, name) for agent in agents for name in _steps_of(agent)]
    rules, findings, read = current_rules(), list[Finding](), 0
    for place, (agent, name) in enumerate(steps[start:], start):
        if read >= LATEST or place - start >= _MOST_STEPS:
            return findings, place
        history = history_of(agent, name, rules)
        findings += findings_for(history, rules, error)
        read += history.read
    return findings, None


def _steps_of(agent: Agent) -> Iterator[str]:
    """From one name to the next in the index, since DISTINCT would read every row."""
    names, name = agent.reviews.order_by("name").values_list("name", flat=True), ""
    while name := names.filter(name__gt=name).first() or "":
        is_nameable = (
            name != ANY and len(name) <= 150 and name.isprintable() and name == name.strip()
        )
        if is_nameable and by_people().filter(agent=agent, name=name).exists():
            yield name


def findings_for(history: History, rules: Sequence[Rule], error: float) -> Iterator[Finding]:
    # The rule to be excepted is chosen by how much it holds, and never by how that was decided.
    open_to_it = {rule.name for rule in rules if rule.takes_exceptions}
    held = Counter(
        name for case in history.cases for name in case.rules & open_to_it if len(case.rules) == 1
    )
    exception = next((name for name, _count in held.most_common(1)), "")
    reachable = [case for case in history.cases if case.rules <= {exception}]
    by_unit: defaultdict[Unit | None, list[Case]] = defaultdict(list)
    has_money = any(case.amount for case in history.cases)
    for case in reachable:
        if not has_money:
            by_unit[None].append(case)
        elif case.amount and case.amount.value is not None and _can_be_named(case.amount.unit):
            by_unit[case.amount.unit].append(case)
    for unit, cases in by_unit.items() or [(None, [])]:
        finding = Finding(history, unit, cases, error, exception)
        # With no clause for the currency, a rule would also reach the calls that name one.
        if not (unit and not unit.currency_field and len(by_unit) > 1):
            found = list(_up_to_an_amount(finding, unit) if unit else _by_values(finding))
            finding.suggestions = [each for each in found if each.spared]
            finding.is_allowed_already = bool(found) and not finding.suggestions
        yield finding


def _can_be_named(unit: Unit) -> bool:
    names = [unit.field, *filter(None, [unit.currency_field])]
    return all(name.isascii() and name.isidentifier() for name in names) and len(unit.currency) < 9


def _value(case: Case) -> Decimal:
    return (case.amount and case.amount.value) or Decimal()


def _up_to_an_amount(finding: Finding, unit: Unit) -> Iterator[Suggestion]:
    decisions = [(_value(case), case.is_disputed) for case in finding.evidence]
    if (limit := bounds.safe_limit(decisions, finding.error)) is None:
        return
    # "Up to 49" reads better than "up to 49.37", if it gives up next to nothing.
    rounded = Context(prec=2, rounding=ROUND_DOWN).plus(limit)
    kept = [is_disputed for amount, is_disputed in decisions if amount <= rounded]
    enough = max(
        bounds.needed(sum(kept), finding.error), 0.97 * sum(a <= limit for a, _ in decisions)
    )
    limit = Decimal(f"{rounded:f}") if len(kept) >= enough else limit
    operand, has_zero = f"args.{unit.field}", any(amount == 0 for amount, _ in decisions)
    parts = [Clause(operand, "<=", money.as_json_number(limit))]
    parts += [Clause(operand, ">=" if has_zero else ">", 0)]
    if unit.currency_field:
        parts += [Clause(f"args.{unit.currency_field}", "==", unit.currency)]
    cases = [case for case in finding.cases if (has_zero or _value(case)) and _value(case) <= limit]
    yield _suggestion(finding, parts, cases, limit=limit)


def _by_values(finding: Finding) -> Iterator[Suggestion]:
    """The whole step or, failing that, one value where the rest are plainly worse."""
    evidence, error = finding.evidence, finding.error
    if len(evidence) >= bounds.needed(finding.disputed, error):
        yield _suggestion(finding, [], finding.cases)
        return
    tried = [each for each in _small_sets(evidence) if each[1] >= bounds.needed(0, error)]
    for clause, count in tried:
        name, risk = clause.operand.removeprefix("args."), bounds.RISK / len(tried)
        cases = [case for case in finding.cases if is_same(case.args.get(name), clause.value)]
        disputed, others = sum(case.is_disputed for case in cases), len(evidence) - count
        # Or a step that fails by a little would get a second chance with each of its values.
        agreed_elsewhere = bounds.upper_bound(others - (finding.disputed - disputed), others)
        if count >= bounds.needed(disputed, error, risk) and 1 - agreed_elsewhere > error:
            yield _suggestion(finding, [clause], cases, risk=risk, value=clause)


def _small_sets(cases: Sequence[Case]) -> Iterator[tuple[Clause, int]]:
    values: defaultdict[str, Counter[str | bool]] = defaultdict(Counter)
    for case in cases:
        for name, value in case.args.items():
            if isinstance(value, str | bool) and name.isascii() and name.isidentifier():
                values[name][value] += 1
    for name, counts in values.items():
        for value, count in counts.items() if 1 < len(counts) <= _MOST_VALUES else ():
            if value != secrets.MASK and len(str(value)) <= 60 and str(value).isprintable():
                yield Clause(f"args.{name}", "==", value), count


def _suggestion(
    finding: Finding, parts: list[Clause], cases: list[Case], **more: Any
) -> Suggestion:
    history, when = finding.history, clauses.write(parts)
    days: defaultdict[date, Decimal] = defaultdict(Decimal)
    for case in cases:
        days[case.day] += _value(case) if finding.unit else 1
    step = {"agent": history.agent.name, history.kind.value: history.name}
    mark = digest([step, when, history.server])[:6]
    is_declared = history.name in (*history.agent.nodes, *history.agent.tools)
    written = {
        "name": f"Earned: {humanize(history.name)[:100]} ({mark})",
        **step,
        "server": history.server or None,
        "when": when or None,
        "then": "allow",
        "spot_check": SPOT_CHECK,
        "daily_cap": money.as_json_number(max(*days.values(), Decimal(1))),
        "exception_to": finding.exception if any(case.rules for case in cases) else None,
        "dynamic": history.kind != StepKind.ACTION and not is_declared,
    }
    spared = sum(not case.is_allowed for case in cases)
    covered = [case for case in cases if case.is_evidence]
    return Suggestion(Rule.read(written), covered, spared, len(history.cases), **more)
