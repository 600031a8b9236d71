"""What the runs that a fork descends from have done."""

from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.domain.states import EffectStatus, ReviewStatus, StepKind
from approvals.models import Review, Run
from approvals.models.reviews import details

_MAY_HAVE_ACTED = [status for status in EffectStatus if status != EffectStatus.FAILED]


def asked_by_ancestors(run: Run) -> set[tuple[StepKind, str]]:
    """Name the steps that were held there, even by a rule that has since gone."""
    if run.parent_id is None:
        return set()
    held = Q(dialect="", held_output=None) | Q(effect__isnull=False)
    found = Review.objects.filter(held, run__in=_ancestors(run)).values_list("call__kind", "name")
    return {(StepKind.NODE if k == StepKind.NODE else StepKind.TOOL, name) for k, name in found}


def done_through(run: Run) -> QuerySet[Review]:
    """Give what this run and its ancestors did, may have done, or are still asking to do."""
    counts = Q(effect__status__in=_MAY_HAVE_ACTED) | Q(effect__resolution="abandon")
    counts |= Q(effect=None, status__in=[ReviewStatus.APPROVED, ReviewStatus.PENDING])
    found = Review.objects.filter(counts, run__in=[run.id, *_ancestors(run)], kind="action")
    rows = found.select_related("agent", "effect").prefetch_related(*details())
    return rows.order_by("created_at")


def _ancestors(run: Run) -> list[UUID]:
    found, parent = [], run.parent_id
    while parent:
        found.append(parent)
        parent = Run.objects.values_list("parent", flat=True).get(pk=parent)
    return found
