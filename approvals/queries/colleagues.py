"""The people whom a reviewer may pick from a list."""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import Q, QuerySet

from approvals.conf import conf
from approvals.domain.rules.rule import REVIEWERS
from approvals.queries import people
from approvals.queries.rules import current_rules


def colleagues() -> QuerySet[Any]:
    """A host project's users may be its customers, so there only those who use Sayso count."""
    if conf.MANAGE_USERS:
        return people.by_name(people.may_vote())
    names = {REVIEWERS, *(name.casefold() for r in current_rules() for name in r.named_groups)}
    groups = [each for each in Group.objects.all() if each.name.casefold() in names]
    are_staff = Q(is_staff=True) if people.has_field("is_staff") else Q(pk=None)
    uses_sayso = Q(groups__in=groups) | Q(pk__in=people.admins().values("pk")) | are_staff
    return people.by_name(people.may_vote().filter(uses_sayso).distinct())
