"""Before a watched rule releases a call: is the step the same, is there room, is it drawn?"""

import random
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal

from django.db.models import Sum
from django.utils import timezone

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import WORKER
from approvals.db import locks, pubsub
from approvals.db.transactions import publish
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import Notice, ReviewKind, ReviewStatus
from approvals.features.autonomy.calls import Shape, Step, amount_in, key_of
from approvals.features.autonomy.history import Proposal, proposals
from approvals.models import Review, RuleChange, StoredRule, WatchedCall
from approvals.notifications import notices
from approvals.policy.rule import Rule
from sayso_client.shared import schemas
from sayso_client.shared.values import digest

draws = random.SystemRandom()
"""The system's, which no agent can predict from the draws that it has seen."""
_CAP_LASTS = timedelta(hours=24)
"""Not a calendar day, which would let twice the cap through around midnight."""
_COMPARED_WITH = 100


def hold(review: Review, rules: Sequence[Rule]) -> MessageCode | None:
    """Say why people must decide it. For a spot check, say nothing, and mark the review."""
    if not (watched := {rule.name: rule for rule in rules if rule.is_watched}):
        return None
    schema = review.schema or {}
    amount = amount_in(review.args, schema, schemas.outline(schema))
    key = key_of(review.args, schema)
    used = Decimal(1) if amount is None else amount.value
    unit = digest(amount and [amount.unit.field, amount.unit.currency.strip().upper()])[:16]
    # Or two calls that come together would each find room for themselves.
    locks.lock("totals", review.agent_id)
    for name in sorted(watched):
        locks.lock("watched rule", name)
    calls = []
    for stored in StoredRule.objects.filter(name__in=watched):
        why = MessageCode.__members__.get(stored.suspended_for) or _change_since(stored, review)
        if why:
            suspend(stored, why, review)
            return why
        rule = watched[stored.name]
        if rule.daily_cap and (used is None or not _fits(stored, rule.daily_cap, used, unit)):
            return MessageCode.OVER_CAP
        # While its check waits, the same call in other words does not get a draw of its own.
        waiting = stored.calls.filter(is_check=True, has_passed=None, key=key)
        is_check = draws.random() < rule.check_rate or waiting.exists()
        calls.append(
            WatchedCall(
                rule=stored, review=review, is_check=is_check, amount=used or 0, unit=unit, key=key
            )
        )
    if checks := [each for each in calls if each.is_check]:
        review.update(spot_check=True)
    WatchedCall.objects.bulk_create(checks or calls)
    return None


def _fits(stored: StoredRule, cap: float, amount: Decimal, unit: str) -> bool:
    lately = stored.calls.filter(is_check=False, created_at__gt=timezone.now() - _CAP_LASTS)
    totals = dict(lately.values_list("unit").annotate(Sum("amount")))
    # Two currencies have no total, and a cap for each would be several caps.
    return totals.keys() <= {unit} and totals.get(unit, 0) + amount <= Decimal(str(cap))


def _change_since(stored: StoredRule, review: Review) -> MessageCode | None:
    """Compare the call with those before an admin last saved or restored the rule."""
    saved = RuleChange.objects.filter(pk=stored.version).values_list("created_at", flat=True)
    since = max(filter(None, [*saved, stored.restored_at]), default=review.created_at)
    step, earlier = Step(), list[Proposal]()
    alike = Review.objects.filter(agent=review.agent_id, name=review.name, kind=ReviewKind.ACTION)
    alike = alike.filter(released_by=None, call__server=review.call.server)
    # Apart, as the index has them, and with IN, since SQLite uses no index for a bare boolean.
    for is_automatic in (False, True):
        before = alike.filter(automatic__in=[is_automatic], created_at__lte=since)
        earlier += proposals(before.order_by("-created_at")[:_COMPARED_WITH])
    for each in sorted(earlier, key=lambda each: each.row.created_at):
        step.meet(each.shape, each.row.model)
    if step.shape is None or (review.model and not step.model):  # The first since then sets it.
        later = alike.filter(created_at__gt=since).order_by("created_at")
        for each in proposals((later.exclude(model="") if step.shape else later)[:1]):
            step.meet(step.shape or each.shape, each.row.model)
    return step.meet(Shape.of(review.schema or {}, review.args), review.model)


def note_check(review: Review) -> None:
    """Anything but an approval as proposed fails, or withdrawing a call would draw again."""
    has_passed = review.status == ReviewStatus.APPROVED and not review.is_edited
    for call in WatchedCall.objects.filter(review=review, is_check=True).select_related("rule"):
        call.has_passed = has_passed
        call.save(update_fields=["has_passed"])
        audit.about(review, "rule.checked", WORKER, rule=call.rule.name, passed=has_passed)
        if not has_passed:
            suspend(call.rule, MessageCode.CHECK_FAILED, review)


def suspend(stored: StoredRule, why: MessageCode, review: Review) -> None:
    active = StoredRule.objects.filter(pk=stored.pk, suspended_for="")
    if active.update(suspended_for=why.name, suspended_by=review):
        audit.about(review, "rule.suspended", WORKER, rule=stored.name, message=why)
        admins = list(people.admins().values_list("pk", flat=True))
        notices.tell(review, Notice.SUSPENDED, [], users=admins)
        publish(pubsub.ANYTHING)
