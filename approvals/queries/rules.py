"""The rules in force, and the calls that they look back on."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from approvals.domain.rules.conditions import Subject
from approvals.domain.rules.rule import Rule
from approvals.domain.states import REFUSED, StepKind
from approvals.domain.values import JsonObject
from approvals.models import StepCall, StoredRule


def current_rules() -> list[Rule]:
    return [stored.rule for stored in StoredRule.objects.all()]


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
