"""The rules in force, and the calls that they look back on."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from approvals.accounts.people import accounts_named, email_of
from approvals.db import locks
from approvals.db.prepared import prepared
from approvals.db.transactions import in_write_transaction
from approvals.domain.answers import arguments_of
from approvals.domain.evidence.tracing import Evidence, Origin, carried
from approvals.domain.states import REFUSED, EffectStatus, ReviewStatus, StepKind
from approvals.evidence.findings import is_new
from approvals.models import Effect, Review, StepCall, StoredRule
from approvals.models.rules import parsed_rule
from approvals.policy.conditions import Subject
from approvals.policy.rule import Rule
from approvals.policy.totals import Tally
from sayso_client.shared.values import JsonObject

_UNSETTLED = (EffectStatus.STARTED, EffectStatus.SUSPENDED, EffectStatus.UNKNOWN)


def current_rules() -> list[Rule]:
    return versioned_rules()[0]


def versioned_rules() -> tuple[list[Rule], list[int]]:
    rows = _stored_rules()
    rules = [parsed_rule(text, is_suspended=bool(why)) for text, _, why in rows]
    return rules, [version for _, version, _ in rows]


def rules_covering(agent: str, kind: StepKind, *names: str) -> list[Rule]:
    return [rule for rule in current_rules() if any(rule.covers(agent, kind, n) for n in names)]


def subject_of(
    call: StepCall,
    args: JsonObject,
    requester: str,
    schema: JsonObject | None,
    *,
    evidence: Evidence,
    as_of: datetime | None = None,
) -> Subject:
    """Present a call to the rules, as it stands now or as it stood then."""

    def others(window: timedelta) -> list[Tally]:
        if in_write_transaction():
            locks.lock("totals", call.agent_id)  # So that it sees every call that went before.
        is_node = call.kind in (StepKind.NODE, StepKind.QUESTION)
        calls = StepCall.objects.filter(
            name=call.name,
            kind__in=[call.kind] if is_node else [StepKind.TOOL, StepKind.ACTION],
        )
        calls = calls.filter(created_at__lt=as_of) if as_of else calls
        return _within(calls.exclude(pk=call.pk), call, (as_of or timezone.now()) - window)

    def aliases() -> list[str]:
        return [
            name
            for user in accounts_named(requester)
            for name in (user.get_username(), email_of(user))
        ]

    kind = StepKind(call.kind)
    new = cache(partial(is_new, call.agent_id, call.name, args, as_of=as_of))
    step = call.agent.name, kind, call.name
    return Subject(*step, args, requester, others, schema, aliases, evidence, new, call.server)


def subject_of_review(
    review: Review, rules: Sequence[Rule], args: JsonObject | None = None
) -> Subject:
    """Present the review's call, or these arguments in its place, to these rules."""
    schema = review.schema
    if review.call.kind == StepKind.QUESTION:
        has_conditions = any(rule.when and rule.node for rule in rules)
        args = review.call.args
        schema = review.agent.nodes.get(review.name) if has_conditions else None
    current = review.current
    args = current.unmasked if args is None else args
    evidence = carried(current.evidence, current.unmasked, args, Origin.EDITED)
    # Whom a run's starter names is only barred. Their name must not choose the rule.
    requester = review.run.started_by if review.run and review.run.requester else review.requester
    return subject_of(review.call, args, requester, schema, evidence=evidence)


def subjects_of_review(
    review: Review, rules: Sequence[Rule], args: JsonObject | None = None
) -> list[Subject]:
    """Give each way in which rules can name the review. `args` are an edit's, or an answer's.

    What a node asks is both its question and, if `answers` describes it, an action.
    """
    subject = subject_of_review(review, rules, None if review.is_question else args)
    if review.is_described:
        inputs = [review.pause.node_input, review.pause.node_input | subject.args]
        asking = replace(subject, kind=StepKind.QUESTION, name=review.pause.node)
        around = _around(review, asking, subject.args)
        return [subject, *(replace(asking, args=each) for each in inputs), *around]
    if not review.is_question:
        return [subject]
    subjects = [subject, *([replace(subject, args=subject.args | args)] if args else [])]
    subjects += _around(review, subject, args)
    if (step := review.step_description) and step.answers and review.run_id:
        values = arguments_of(review.current.unmasked) | (args or {})
        schema = step.marked(None, values)
        subjects.append(
            replace(subject, kind=StepKind.ACTION, name=step.name, args=values, schema=schema)
        )
    return subjects


def _around(review: Review, asking: Subject, changes: JsonObject | None) -> list[Subject]:
    """A rule on a step covers what is asked inside it, and its condition is on its own input."""
    inputs = review.pause.inputs_around if review.run_id else {}
    return [
        replace(asking, name=name, args=args, is_around=True)
        for name, given in inputs.items()
        for args in ([given, given | changes] if changes else [given])
    ]


def _within(calls: QuerySet[StepCall], call: StepCall, start: datetime) -> list[Tally]:
    """A call counts from when it is made until a window after it was decided, and ran."""
    reviews = Review.objects.filter(name=call.name)
    effects = Effect.objects.filter(name=call.name)
    later = [
        reviews.filter(agent=call.agent_id, status=ReviewStatus.PENDING).values("call"),
        reviews.filter(closed_at__gt=start).values("call"),
        effects.filter(ended_at__gt=start).values("review__call"),
        effects.filter(status__in=_UNSETTLED).values("review__call"),
    ]
    # One query for each, because no index serves them all. Given the agent and the name
    # together, SQLite would read every call that the step has ever had.
    found = [calls.filter(agent=call.agent_id, created_at__gt=start)]
    found += [calls.filter(pk__in=ids) for ids in later]
    columns = ("pk", "agent", "args", "digests", "units")
    rows = (row for each in found for row in each.exclude(fate__in=REFUSED).values_list(*columns))
    own = {pk: Tally(*tally) for pk, agent, *tally in rows if agent == call.agent_id}
    return list(own.values())


@prepared
def _stored_rules() -> QuerySet[StoredRule, Any]:
    """As text, which is all that it takes to find a rule that has been parsed before."""
    return StoredRule.objects.values_list(
        Cast("definition", TextField()), "version", "suspended_for"
    )
