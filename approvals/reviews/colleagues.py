"""The people who work in Sayso. A host project's other users may be its customers."""

from typing import Any

from django.apps import apps
from django.contrib.auth.models import Group
from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.conf import conf
from approvals.models import Agent, Review
from approvals.policy.rule import REVIEWERS
from approvals.reviews.rules.queries import current_rules


def colleagues() -> QuerySet[Any]:
    """Give those whom a reviewer may pick from a list."""
    return people.by_name(people.may_vote().filter(_uses_sayso()).distinct())


def has_role(actor: Actor) -> bool:
    assert actor.user is not None
    if not (uses_sayso := _uses_sayso()) or actor.reads_all:
        return True
    return people.everyone().filter(uses_sayso, pk=actor.user.pk).exists()


def _uses_sayso() -> Q:
    if apps.is_installed("approvals.standalone"):
        return Q()
    are_staff = Q(is_staff=True) if people.has_field("is_staff") else Q(pk=None)
    return Q(groups__in=_sayso_groups()) | Q(pk__in=people.admins().values("pk")) | are_staff


def _sayso_groups() -> QuerySet[Group]:
    if conf.MANAGE_USERS:
        return Group.objects.all()
    names = {REVIEWERS, *(name.casefold() for r in current_rules() for name in r.named_groups)}
    named = [each.pk for each in Group.objects.all() if each.name.casefold() in names]
    # A request keeps its groups after their rule has been deleted.
    was_asked = Exists(Review.groups.through.objects.filter(group=OuterRef("pk")))
    owns = Exists(Agent.objects.filter(owners=OuterRef("pk")))
    return Group.objects.filter(Q(pk__in=named) | Q(was_asked) | Q(owns))
