from datetime import date, datetime, time
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db.models import Exists, OuterRef
from django.utils import timezone

from approvals.domain.states import ReviewKind, ReviewStatus
from approvals.management.base import SaysoCommand
from approvals.models import Agent, Decision, Review
from approvals.models.reviews import details
from sayso_client.shared import secrets
from sayso_client.shared.values import Json, JsonObject, dumps

_DECIDED = (ReviewStatus.APPROVED, ReviewStatus.REJECTED, ReviewStatus.ANSWERED)


class Command(SaysoCommand):
    name = "decisions"
    summary = "Export what agents proposed and what people decided, as test cases"
    help = "Print what agents proposed and what people made of it, as JSON Lines."
    needs_data = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["export"])
        parser.add_argument("--agent")
        parser.add_argument("--since", metavar="DAY", help="Such as 2026-03-31.")

    def handle(self, *args: Any, **options: Any) -> None:
        by_a_person = Decision.objects.filter(review=OuterRef("pk"), user__isnull=False)
        reviews = Review.objects.filter(Exists(by_a_person), status__in=_DECIDED)
        if (agent := options["agent"]) is not None:
            if not Agent.objects.filter(name=agent).exists():
                raise CommandError(f"There is no agent named {agent}.")
            reviews = reviews.filter(agent__name=agent)
        if options["since"]:
            reviews = reviews.filter(closed_at__gte=_start_of(options["since"]))
        found = reviews.exclude(kind=ReviewKind.CHANGE).order_by("closed_at")
        found = found.select_related("transcript").prefetch_related("agent", *details())
        for review in found.iterator(200):
            self.stdout.write(dumps(_case(review)))


def _start_of(day: str) -> datetime:
    try:
        return timezone.make_aware(datetime.combine(date.fromisoformat(day.strip()), time.min))
    except ValueError:
        raise CommandError("Write --since as a day, such as 2026-03-31.") from None


def _case(review: Review) -> JsonObject:
    def shown(content: Json) -> Json:
        return content if review.is_question else secrets.masked(content, review.schema)

    last = review.last_decision
    final = {
        ReviewStatus.APPROVED.value: shown(review.args),
        ReviewStatus.ANSWERED.value: review.answer,
    }
    return {
        "review": str(review.id),
        "agent": review.agent.name,
        "name": review.name,
        "proposed": shown(review.proposed),
        "final": final.get(review.status),
        "status": review.status,
        "sent_back": review.sent_back,
        "reason": last.message if last else "",
        "messages": review.transcript.messages if review.transcript else [],
    }
