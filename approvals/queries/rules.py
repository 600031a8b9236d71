"""The rules in force, and the calls that they look back on."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from approvals.domain.rules.conditions import Subject
from approvals.domain.rules.rule import Rule
from approvals.domain.states import REFUSED, StepKind
from approvals.domain.values import JsonObject
from approvals.models import StepCall, StoredRule
from approvals.models.prepared import prepared
from approvals.models.rules import parsed_rule


def current_rules() -> list[Rule]:
    return [parsed_rule(text) for (text,) in _stored_rules()]


def rules_covering(agent: str, kind: StepKind, name: str) -> list[Rule]:
    return [rule for rule in current_rules() if rule.covers(agent, kind, name)]


def subject_of(
    call: StepCall, args: JsonObject, requester: str, *, as_of: datetime | None = None
) -> Subject:
    """Present a call to the rules, as it stands now or as it stood then."""

    def others(window: timedelta) -> QuerySet[StepCall, JsonObject]:
        is_node = call.kind in (StepKind.NODE, StepKind.QUESTION)
        calls = StepCall.objects.filter(
            agent=call.agent_id,
            name=call.name,
            kind__in=[call.kind] if is_node else [StepKind.TOOL, StepKind.ACTION],
            created_at__gt=(as_of or timezone.now()) - window,
        )
        calls = calls.filter(created_at__lt=as_of) if as_of else calls
        return calls.exclude(pk=call.pk).exclude(fate__in=REFUSED).values_list("args", flat=True)

    return Subject(call.agent.name, StepKind(call.kind), call.name, args, requester, others)


@prepared
def _stored_rules() -> QuerySet[StoredRule, Any]:
    """As text, which is all that it takes to find a rule that has been parsed before."""
    return StoredRule.objects.values_list(Cast("definition", TextField()))
