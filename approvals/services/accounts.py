"""Users."""

from collections.abc import Sequence
from itertools import chain, count
from typing import TYPE_CHECKING

from allauth.mfa.models import Authenticator
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from approvals import hints
from approvals.domain.errors import Invalid, Problem
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import REVIEWERS
from approvals.domain.states import Channel
from approvals.domain.values import JsonObject
from approvals.models import Preferences
from approvals.queries.actors import WORKER, Actor, require_admin, user_named
from approvals.services import audit
from approvals.services.groups import group_named
from approvals.services.transactions import writing

if TYPE_CHECKING:
    from django.contrib.auth.models import User


@writing()
def add_user(
    *,
    actor: Actor,
    name: str,
    groups: Sequence[str] = (),
    admin: bool = False,
    email: str = "",
    password: str | None = None,
) -> "User":
    """Create a user. Without a password, they can act only with a token."""
    require_admin(actor)
    if user_named(name):
        raise Invalid.field("name", _("There is already a user named {name}.").format(name=name))
    model = get_user_model()
    user = model(**{model.USERNAME_FIELD: name})
    user.set_unusable_password()
    _save(user, groups or [REVIEWERS], admin=admin, email=email, password=password)
    audit.record("user.changed", actor, before=None, after=_standing(user))
    return user


@writing()
def change_user(
    *,
    actor: Actor,
    user: "User",
    groups: Sequence[str],
    admin: bool,
    active: bool,
    email: str,
    password: str | None = None,
) -> None:
    """Users are deactivated and never deleted, because their decisions must keep a name."""
    require_admin(actor)
    if user == actor.user and not (admin and active):
        raise Invalid.field("admin", _("You cannot lock yourself out. Ask another admin."))
    user = get_user_model().objects.select_for_update().get(pk=user.pk)
    before, user.is_active = _standing(user), active
    _save(user, groups, admin=admin, email=email, password=password)
    after, is_new = _standing(user), password is not None
    audit.record("user.changed", actor, before=before, after=after, new_password=is_new)
    hints.give(hints.ANYTHING)  # So that their open pages lose what they may no longer see.


def _save(
    user: "User", groups: Sequence[str], *, admin: bool, email: str, password: str | None
) -> None:
    user.email, user.is_superuser, user.is_staff = email, admin, admin
    try:
        user.full_clean()
    except ValidationError as error:
        found = error.message_dict.items()
        raise Invalid(Problem((f.replace("username", "name"),), m[0]) for f, m in found) from None
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Invalid.field("password", " ".join(error.messages)) from None
        user.set_password(password)
    user.save()
    user.groups.set(map(group_named, groups))


def _standing(user: "User") -> JsonObject:
    return {
        "name": user.get_username(),
        "email": user.email,
        "groups": sorted(user.groups.values_list("name", flat=True)),
        "admin": user.is_superuser,
        "active": user.is_active,
    }


@writing()
def admit_from_provider(
    *, user: "User | None", name: str, email: str, groups: Sequence[str], admin: bool | None
) -> "User":
    """Make or update the user whom single sign-on vouches for. `admin` is None if it has no say.

    They join only groups that exist, since a directory has hundreds that mean nothing here.
    A name that is taken gets a number: sharing one must never open someone else's account.
    """
    before = user and _standing(user)
    if user is None:
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        model = get_user_model()
        user = model(**{model.USERNAME_FIELD: next(n for n in names if not user_named(n))})
        user.set_unusable_password()
    claimed = {each.casefold() for each in groups}
    known = {REVIEWERS, *Group.objects.values_list("name", flat=True)}
    kept = [each for each in known if each.casefold() in claimed]
    _save(
        user, kept, admin=user.is_superuser if admin is None else admin, email=email, password=None
    )
    if (after := _standing(user)) != before:
        audit.record("user.changed", WORKER, before=before, after=after, source="single sign-on")
    return user


@writing()
def save_preferences(*, user: "User", **chosen: str | bool) -> None:
    Preferences.objects.update_or_create(user=user, defaults=chosen)


@writing()
def set_own_password(*, user: "User", password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    audit.record("user.password_changed", Actor(Channel.WEB, user=user))
    hints.give(hints.ANYTHING)


@writing()
def remove_second_factor(*, actor: Actor, user: "User") -> None:
    """For someone who has lost both their phone and their recovery codes."""
    require_admin(actor)
    if Authenticator.objects.filter(user=user).delete()[0]:
        audit.record("user.second_factor_removed", actor, user=user.get_username())
