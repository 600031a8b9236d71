"""Naming a deputy for a range of dates."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import Actor, require_admin, require_authority
from approvals.db import locks, pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Invalid, NotFound
from approvals.models import Deputyship
from sayso_client.shared.language import gettext as _

_FURTHEST = timedelta(days=2 * 366)
_MOST = 20


def upcoming() -> QuerySet[Deputyship]:
    rows = Deputyship.objects.filter(ends_at__gte=timezone.now())
    return rows.select_related("person", "deputy")


@write_transaction()
def name_deputy(*, actor: Actor, person: Any, deputy: Any, first: date, last: date) -> None:
    """The days are those of the current time zone, and both count."""
    if person != actor.user:
        require_authority(actor)
    today = timezone.localdate()
    if deputy == person or not deputy.is_active:
        raise Invalid.field("deputy", _("Choose another active person."))
    if last < max(first, today):
        raise Invalid.field("last", _("The last day cannot be before the first, or before today."))
    if last > today + _FURTHEST:
        raise Invalid.field("last", _("Choose a day in the next two years."))
    locks.lock("accounts")
    if upcoming().filter(person=person).count() >= _MOST:
        raise Invalid.field("deputy", _("Remove one of the other deputies first."))
    # Not backdated, since a deputy sees what was open during their dates.
    start = max(timezone.make_aware(datetime.combine(max(first, today), time.min)), timezone.now())
    end = timezone.make_aware(datetime.combine(last, time(23, 59, 59)))
    if (
        upcoming()
        .filter(person=person, deputy=deputy, starts_at__lte=end, ends_at__gte=start)
        .exists()
    ):
        words = _("{deputy} already stands in on some of these days. Remove that first.")
        raise Invalid.field("deputy", words.format(deputy=deputy))
    row = Deputyship.objects.create(person=person, deputy=deputy, starts_at=start, ends_at=end)
    _record("deputy.named", actor, row)


@write_transaction()
def remove_deputy(*, actor: Actor, pk: int) -> Deputyship:
    """Votes that they have cast still count."""
    locks.lock("accounts")
    if (row := upcoming().filter(pk=pk).first()) is None:
        raise NotFound(_("There is no such deputy."))
    if actor.user not in (row.person, row.deputy):
        require_admin(actor)
    _record("deputy.removed", actor, row)
    row.delete()
    return row


def _record(action: str, actor: Actor, row: Deputyship) -> None:
    names: dict[str, Any] = {"user": row.person.get_username(), "deputy": row.deputy.get_username()}
    audit.record(action, actor, starts_at=row.starts_at, ends_at=row.ends_at, **names)
    publish(pubsub.ANYTHING)
