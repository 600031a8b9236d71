from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.domain.states import DecisionType, ReviewKind, ReviewStatus
from approvals.domain.visible import flat
from approvals.management.base import SaysoCommand
from approvals.models import Review
from approvals.reviews import changes
from approvals.reviews.changes.requests import change_in
from sayso_client.shared.values import dumps


class Command(SaysoCommand):
    help = "List the changes to the settings that wait for a second admin, or decide one."
    needs_data = True

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action")
        actions.add_parser("list", help="This is the default.")
        for name in (DecisionType.APPROVE, DecisionType.REJECT):
            actions.add_parser(name.value).add_argument("id", type=UUID)

    def handle(self, *args: Any, **options: Any) -> str:
        reviews = Review.objects.filter(kind=ReviewKind.CHANGE).order_by("created_at")
        if options["action"] in (None, "list"):
            waiting = reviews.filter(status=ReviewStatus.PENDING)
            return "\n".join(map(_listed, waiting)) or "No change is waiting."
        if (review := reviews.filter(pk=options["id"]).first()) is None:
            raise CommandError("There is no such change. To list them: sayso changes")
        kind = DecisionType(options["action"])
        review = changes.decide(actor=OPERATOR, review=review, revision=review.revision, kind=kind)
        return f"{review.status.capitalize()}: {flat(review.title)}"


def _listed(review: Review) -> str:
    lines = [f"{review.id}  {review.title}, proposed by {review.requester}"]
    lines += filter(None, [change_in(review.change).private()])
    lines += [f"{when}: {dumps(review.args[when])}" for when in ("before", "after")]
    return "\n  ".join(map(flat, lines))
