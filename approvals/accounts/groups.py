"""Groups."""

from collections.abc import Iterable

from django.contrib.auth.models import Group
from django.db.models import QuerySet

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import Actor, require_admin, require_authority
from approvals.conf import conf
from approvals.db import locks
from approvals.db.prepared import prepared
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.models import Review
from approvals.policy.rule import REVIEWERS
from approvals.reviews.rules.queries import current_rules
from sayso_client.shared.language import gettext as _


def group_named(name: str) -> Group:
    """Give the group with this name in any letter case, making it if there is none."""
    name = _checked(name)
    # SQLite's `iexact` knows only ASCII.
    found = (group for group in _groups() if group.name.casefold() == name.casefold())
    return next(found, None) or Group.objects.get_or_create(name=name)[0]


def add_groups(names: Iterable[str]) -> None:
    """Make those that do not exist. A routing table can name thousands."""
    known = {group.name.casefold() for group in _groups()}
    missing = {name.casefold(): name for name in names if name.casefold() not in known}
    new = [Group(name=_checked(name)) for name in missing.values()]
    Group.objects.bulk_create(new, ignore_conflicts=True)


def _checked(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= 150 and name.isprintable()) or "," in name:
        raise Invalid.field("group", _("A group's name has 1 to 150 characters, and no comma."))
    return name


@write_transaction()
def add_group(*, actor: Actor, name: str) -> None:
    require_admin(actor)
    locks.lock("accounts")
    before = Group.objects.count()
    group = group_named(name)
    if Group.objects.count() == before:
        raise Invalid.field(
            "group", _("There is already a group named {group}.").format(group=group)
        )
    audit.record("group.changed", actor, before=None, after={"name": group.name})


@write_transaction()
def delete_group(*, actor: Actor, group: Group) -> None:
    require_authority(actor)
    if not conf.MANAGE_USERS:
        raise Forbidden(_("Groups belong to your project, so delete them there."))
    locks.lock("rules")
    named = {g.casefold() for rule in current_rules() for g in rule.named_groups}
    if group.name.casefold() in {REVIEWERS, *named} or Review.objects.filter(groups=group).exists():
        raise Conflict(
            _("Rules or requests name the group {group}, so it cannot be deleted.").format(
                group=group
            )
        )
    members = sorted(user.get_username() for user in people.everyone().filter(groups=group))
    audit.record(
        "group.changed", actor, before={"name": group.name, "members": members}, after=None
    )
    group.delete()


@prepared
def _groups() -> QuerySet[Group]:
    return Group.objects.all()
