"""What an erasure must leave alone: unfinished work, and the words that records are built from."""

from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum
from itertools import chain

from django.db.models import Q, QuerySet
from django.utils import timezone
from jsonschema import Draft202012Validator

from approvals.domain import states
from approvals.domain.changes import ChangeKind
from approvals.domain.errors import Invalid
from approvals.domain.evidence.tracing import Origin
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import (
    UNFINISHED,
    WITHOUT_OUTCOME,
    Resolution,
    ReviewKind,
    ReviewStatus,
)
from approvals.features.erasure.matching import MARK, Needle
from approvals.models import Agent, AuditEvent, Review, Run
from approvals.models.audit import ERASURE
from approvals.policy import references
from approvals.policy.verdicts import Requirement
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.language import gettext as _

TIME_TO_CLAIM = timedelta(days=7)
"""An outside agent need not claim what was approved, so after this long it is taken as done."""

_OUR_WORDS = """
    title description default definitions object array string integer number boolean null password
    x-money x-preview currency_field units major minor amount total price sayso_file media_type
    size values origin source passage fields record own_account is_default like by person system
    state check_digits lookalikes link another_account another_payee before after messages
    result error outcome rules digest revision stage value role human user assistant content text
    calls tool_calls args label code titles data timestamp metadata contentEncoding base64
    idempotency_key on_behalf_of summary template requester duplicate other once_per varies
    status
"""


def unfinished_runs() -> QuerySet[Run]:
    """A thread shares its state, and a fork reads what its relatives have done."""
    going = Run.objects.filter(status__in=UNFINISHED)
    is_open = Q(status__in=UNFINISHED) | Q(effects__status__in=WITHOUT_OUTCOME)
    needed = Run.objects.filter(is_open | Q(family__in=going.values("family")))
    return Run.objects.filter(thread_id__in=needed.values("thread_id"))


def unfinished_posted() -> QuerySet[Review]:
    is_recent = Q(closed_at__gt=timezone.now() - TIME_TO_CLAIM)
    return Review.objects.filter(
        Q(status=ReviewStatus.PENDING)
        | (Q(status=ReviewStatus.APPROVED, effect=None) & is_recent & ~Q(kind=ReviewKind.CHANGE))
        | Q(effect__status__in=WITHOUT_OUTCOME)
        | Q(effect__resolution=Resolution.RETRY),
        run=None,
    )


def require_specific(needle: Needle) -> None:
    # An outside agent may have put a customer into an action's name, so only a whole one counts.
    names = Review.objects.filter(name__iexact=needle.plain).values_list("name", flat=True)
    days = (str(day) for day in Run.objects.dates("created_at", "day"))  # Checkpoints are dated.
    # By the erasure's own matching, in which "media type" also finds "media_type".
    if word := next(filter(needle.is_in, chain(_vocabulary(), days)), None) or names.first():
        words = _("This would match too much, as it is in “{word}”. Give more of it.")
        raise Invalid.field("text", words.format(word=word))


def _vocabulary() -> Iterator[str]:
    kinds = [k for k in vars(states).values() if isinstance(k, type) and issubclass(k, StrEnum)]
    yield from chain(
        [MARK], _OUR_WORDS.split(), *kinds, ChangeKind, Origin, MessageCode.__members__
    )
    yield from chain(Requirement.model_fields, Draft202012Validator.VALIDATORS)
    for agent in Agent.objects.all():
        yield from chain([agent.name], agent.nodes, agent.tools)
    for rule in current_rules():  # Totals find earlier calls by these names.
        counted = (names for _kind, names in references.totals_in(rule.when or ""))
        yield from filter(None, chain([rule.step], *counted))
    # Pages and receipts read an event's details by name, and each kind of event has its own.
    details = AuditEvent.objects.exclude(action=ERASURE).values_list("details", flat=True)
    yield from sorted({name for each in details.iterator() for name in each})
