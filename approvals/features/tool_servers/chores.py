from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.domain.states import ReviewStatus
from approvals.features.tool_servers.calls import KEPT_FOR, lapse_if_old
from approvals.models import HeldCall
from approvals.reviews.runs import lifecycle


def every_minute() -> None:
    """Show an approval as lapsed even if its call never comes again."""
    unused = HeldCall.objects.filter(
        is_open=True,
        review__status=ReviewStatus.APPROVED,
        review__closed_at__lt=timezone.now() - KEPT_FOR,
        review__not_run="",
        review__effect=None,
    )
    for held in unused.select_related("review")[:500]:
        with write_transaction():
            lapse_if_old(lifecycle.lock_review(held.review))
