"""The project's users, whatever their model. It needs only Django's `PermissionsMixin`."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, reduce, wraps
from operator import or_
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.db.models import Q, QuerySet, Value

from approvals.db.prepared import prepared
from approvals.domain import requesters

if TYPE_CHECKING:
    from django.contrib.auth.models import User

ADMINISTER, AUDIT = "administer", "audit"
SIGNED_IN_AT = "sayso_signed_in_at"
"""In the session."""


def everyone() -> "QuerySet[User]":
    return get_user_model()._default_manager.all()


def by_name(users: "QuerySet[User]") -> "QuerySet[User]":
    return users.order_by(users.model.USERNAME_FIELD)


def active() -> "QuerySet[User]":
    return everyone().filter(is_active=True) if has_field("is_active") else everyone()


def _built_once(build: "Callable[[], QuerySet[User]]") -> "Callable[[], QuerySet[User]]":
    """Its subqueries take longer to build than to run. Each caller gets a copy, with no rows."""
    built = cache(build)
    return wraps(build)(lambda: built().all())


def members() -> dict[str, set[str]]:
    """Give the keys of each group's people, and under "" all who could be in one."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for user_id, group in _voters():
        found[""].add(str(user_id))
        found[(group or "").casefold()].add(str(user_id))
    return found


@_built_once
def admins() -> "QuerySet[User]":
    """Give the superusers, and those who have `approvals.administer` or are in a group with it."""
    return everyone().filter(Q(is_superuser=True) | Q(pk__in=_holders_of(ADMINISTER)))


@_built_once
def auditors() -> "QuerySet[User]":
    """Give those who have `approvals.audit` likewise. An admin is not held back by it."""
    return everyone().filter(pk__in=_holders_of(AUDIT)).exclude(pk__in=admins().values("pk"))


@_built_once
def may_vote() -> "QuerySet[User]":
    return active().exclude(pk__in=auditors().values("pk"))


@prepared
def _voters() -> "QuerySet[User, tuple[Any, str | None]]":
    return may_vote().values_list("pk", "groups__name")


def permission(codename: str) -> Permission:
    return _permissions(codename).get()


def _permissions(codename: str) -> QuerySet[Permission]:
    return Permission.objects.filter(content_type__app_label="approvals", codename=codename)


def _holders_of(codename: str) -> "QuerySet[User, Any]":
    granted = _permissions(codename)
    holds = Q(user_permissions__in=granted) | Q(groups__permissions__in=granted)
    return everyone().filter(holds).values("pk")


def has_field(name: str) -> bool:
    return any(field.name == name for field in get_user_model()._meta.concrete_fields)


def key_of(row: Any) -> Value:
    """Give a user's or an agent's primary key, of whatever type, as a prepared query takes it."""
    return Value(row.pk, output_field=row._meta.pk)


def memberships(user: Value) -> "QuerySet[User]":
    return everyone().filter(pk=user, groups__isnull=False)


def email_of(user: "User") -> str:
    return getattr(user, user.get_email_field_name(), "") or ""


def user_named(name: str) -> "User | None":
    """Where two names differ only in case, the exact one wins."""
    field = get_user_model().USERNAME_FIELD
    found = list(everyone().filter(**{f"{field}__iexact": name}))
    exact = [user for user in found if user.get_username() == name]
    return next(iter(exact or found), None)


def accounts_named(requester: str) -> "QuerySet[User]":
    """Give the people whom an agent may mean by this."""
    model = get_user_model()
    fields = [*filter(has_field, (model.USERNAME_FIELD, model.get_email_field_name()))]
    names = [name for name in requesters.names_in(requester) if name.isprintable()]
    matches = (Q(**{f"{field}__iexact": name}) for field in fields for name in names)
    return everyone().filter(reduce(or_, matches, Q(pk=None)))


def has_ended(session: Any, user: "User") -> bool:
    """Whether this sign-in is from before they were last deactivated."""
    chosen = getattr(user, "sayso_preferences", None)
    ended_at = chosen and chosen.signed_out_at
    return bool(ended_at and session.get(SIGNED_IN_AT, 0) < ended_at.timestamp())


def nobody_can_sign_in() -> bool:
    return not everyone().exists()
