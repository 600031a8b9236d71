"""Groups."""

from django.contrib.auth.models import Group
from django.db.models import QuerySet

from approvals.domain.errors import Conflict, Invalid
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import REVIEWERS
from approvals.models import Review
from approvals.models.prepared import prepared
from approvals.queries.actors import Actor, require_admin
from approvals.queries.rules import current_rules
from approvals.services import audit
from approvals.services.transactions import writing


def group_named(name: str) -> Group:
    """Give the group with this name in any letter case, making it if there is none."""
    name = name.strip()
    if not (0 < len(name) <= 150 and name.isprintable()) or "," in name:
        raise Invalid.field("group", _("A group's name has 1 to 150 characters, and no comma."))
    # SQLite's `iexact` knows only ASCII.
    found = (group for group in _groups() if group.name.casefold() == name.casefold())
    return next(found, None) or Group.objects.create(name=name)


@writing()
def add_group(*, actor: Actor, name: str) -> None:
    require_admin(actor)
    before = Group.objects.count()
    group = group_named(name)
    if Group.objects.count() == before:
        raise Invalid.field(
            "group", _("There is already a group named {group}.").format(group=group)
        )
    audit.record("group.changed", actor, before=None, after={"name": group.name})


@writing()
def delete_group(*, actor: Actor, group: Group) -> None:
    require_admin(actor)
    named = {g.casefold() for rule in current_rules() for g in (*rule.groups, *rule.escalate_to)}
    if group.name.casefold() in {REVIEWERS, *named} or Review.objects.filter(groups=group).exists():
        raise Conflict(
            _("Rules or requests name the group {group}, so it cannot be deleted.").format(
                group=group
            )
        )
    members = sorted(map(str, group.user_set.all()))
    audit.record(
        "group.changed", actor, before={"name": group.name, "members": members}, after=None
    )
    group.delete()


@prepared
def _groups() -> QuerySet[Group]:
    return Group.objects.all()
