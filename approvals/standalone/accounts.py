"""Changes to an account that only Sayso's own sign-in makes."""

from collections.abc import Sequence
from itertools import chain, count
from typing import TYPE_CHECKING

from django.contrib.auth.models import Group

from approvals import audit
from approvals.accounts import users
from approvals.accounts.actors import WORKER, Actor
from approvals.accounts.people import user_named
from approvals.db import locks, pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.states import Channel
from approvals.policy.rule import REVIEWERS

if TYPE_CHECKING:
    from django.contrib.auth.models import User


@write_transaction()
def admit_from_provider(
    *,
    user: "User | None",
    name: str,
    email: str,
    groups: Sequence[str] | None,
    admin: bool | None,
    auditor: bool | None,
) -> "User":
    """Make or update the user whom single sign-on vouches for.

    `groups` or a role is None if the provider has no say in it.
    They join only groups that exist, since a directory has hundreds that mean nothing here.
    A name that is taken gets a number: sharing one must never open someone else's account.
    """
    locks.lock("accounts")
    before = users.standing_of(user) if user else None
    if user is None:
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        user = users.new_user(next(each for each in names if not user_named(each)))
    if groups is None:
        groups = before["groups"] if before else []
    else:
        claimed = {each.casefold() for each in groups}
        known = {REVIEWERS, *Group.objects.values_list("name", flat=True)}
        groups = [each for each in known if each.casefold() in claimed]
    users.save_account(user, email=email)
    users.set_rights(user, groups, admin=admin, auditor=auditor)
    if (after := users.standing_of(user)) != before:
        audit.record("user.changed", WORKER, before=before, after=after, source="single sign-on")
    return user


def set_own_password(*, user: "User", password: str) -> None:
    user.set_password(password)
    with write_transaction():
        user.save(update_fields=["password"])
        audit.record("user.password_changed", Actor(Channel.WEB, user=user))
        publish(pubsub.ANYTHING)
