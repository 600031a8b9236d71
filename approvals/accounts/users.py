"""Users."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, Permission
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import OPERATOR, Actor, require_admin, require_authority
from approvals.accounts.groups import group_named
from approvals.accounts.people import user_named
from approvals.conf import conf
from approvals.db import locks, pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Forbidden, Invalid, Problem
from approvals.domain.states import Channel
from approvals.policy.rule import REVIEWERS
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject

if TYPE_CHECKING:
    from django.contrib.auth.models import User


def add_user(
    *,
    actor: Actor,
    name: str,
    groups: Sequence[str] = (),
    admin: bool = False,
    auditor: bool = False,
    email: str = "",
    password: str | None = None,
) -> "User":
    """Create a user. Without a password, they can act only with a token."""
    require_authority(actor)
    _require_own_users(actor)
    if password is not None and actor != OPERATOR:
        raise Forbidden("Only its owner chooses a password.")
    _require_one_role(admin, auditor)
    if auditor and groups:
        raise Invalid.field("groups", _("An auditor approves nothing, and so joins no group."))
    user = new_user(name)
    hashed = _hashed(password, user)
    with write_transaction():
        locks.lock("accounts")
        if user_named(name):
            raise Invalid.field(
                "name", _("There is already a user named {name}.").format(name=name)
            )
        save_account(user, email=email, hashed=hashed)
        set_rights(user, groups or [REVIEWERS] * (not auditor), admin=admin, auditor=auditor)
        audit.record("user.changed", actor, before=None, after=standing_of(user))
    return user


@write_transaction()
def change_user(
    *,
    actor: Actor,
    user: "User",
    groups: Sequence[str],
    admin: bool,
    auditor: bool | None = None,
    active: bool | None = None,
    email: str | None = None,
) -> None:
    require_authority(actor)
    _require_one_role(admin, auditor)
    if (active, email) != (None, None):
        _require_own_users(actor)
    if not admin or active is False:
        _require_another(actor, user)
    user = _locked(user)
    before = standing_of(user)
    _require_sayso_groups(actor, {*before["groups"]} ^ {group_named(g).name for g in groups})
    if conf.MANAGE_USERS:
        user.is_active = user.is_active if active is None else active
        save_account(user, email=before["email"] if email is None else email)
    set_rights(user, groups, admin=admin, auditor=auditor)
    after = standing_of(user)
    if after["admin"] and not admin:
        words = _("They are an admin as a superuser, or through a group. Change that first.")
        raise Invalid.field("admin", words)
    if after["auditor"] and auditor is False:
        raise Invalid.field("auditor", _("They are an auditor through a group. Change that first."))
    audit.record("user.changed", actor, before=before, after=after)
    publish(pubsub.ANYTHING)  # So that their open pages lose what they may no longer see.


@write_transaction()
def deactivate_user(*, actor: Actor, user: "User") -> None:
    """Users are deactivated and never deleted, because their decisions must keep a name."""
    require_admin(actor)
    _require_own_users(actor)
    _require_another(actor, user)
    user = _locked(user)
    before, user.is_active = standing_of(user), False
    user.save(update_fields=["is_active"])
    audit.record("user.changed", actor, before=before, after=standing_of(user))
    publish(pubsub.ANYTHING)


def _locked(user: "User") -> "User":
    locks.lock("accounts")
    return people.everyone().select_for_update(of=["self"], no_key=True).get(pk=user.pk)


def _require_another(actor: Actor, user: "User") -> None:
    if user == actor.user:
        raise Invalid.field("admin", _("You cannot lock yourself out. Ask another admin."))


def new_user(name: str) -> "User":
    model = get_user_model()
    user = model(**{model.USERNAME_FIELD: name})
    user.set_unusable_password()
    return user


def save_account(user: "User", *, email: str, hashed: str | None = None) -> None:
    if user.get_email_field_name() != user.USERNAME_FIELD:
        setattr(user, user.get_email_field_name(), email)
    try:
        user.full_clean()
    except ValidationError as error:
        names = {user.USERNAME_FIELD: "name"}
        found = error.message_dict.items()
        raise Invalid(Problem((names.get(f, f),), said[0]) for f, said in found) from None
    user.password = hashed or user.password
    user.save()


def _hashed(password: str | None, user: "User") -> str | None:
    """This takes a third of a second, so call it before any transaction."""
    if password is None:
        return None
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None
    return make_password(password)


def set_rights(
    user: "User", groups: Sequence[str], *, admin: bool | None, auditor: bool | None
) -> None:
    """None leaves a role as it is."""
    user.groups.set(map(group_named, groups))
    if auditor is not None:
        change = user.user_permissions.add if auditor else user.user_permissions.remove
        change(people.permission(people.AUDIT))
    if admin and not Actor(Channel.WORKER, user=user).is_admin:
        user.user_permissions.add(people.permission(people.ADMINISTER))
    elif admin is False:
        user.user_permissions.remove(people.permission(people.ADMINISTER))
        if user.is_superuser and conf.MANAGE_USERS:
            user.is_superuser = False
            user.save(update_fields=["is_superuser"])


def standing_of(user: "User") -> JsonObject:
    return {
        "name": user.get_username(),
        "email": people.email_of(user),
        "groups": sorted(user.groups.values_list("name", flat=True)),
        "admin": Actor(Channel.WORKER, user=user).is_admin,
        "auditor": Actor(Channel.WORKER, user=user).is_auditor,
        "active": user.is_active,
    }


def _require_one_role(admin: bool, auditor: bool | None) -> None:
    if admin and auditor:
        raise Invalid.field("auditor", _("An auditor changes nothing, and so cannot be an admin."))


def _require_own_users(actor: Actor) -> None:
    """With an address to set, a Sayso admin could become any of a project's users."""
    if not (conf.MANAGE_USERS or actor == OPERATOR):
        raise Forbidden(_("Accounts belong to your project, so change them there."))


def _require_sayso_groups(actor: Actor, names: set[str]) -> None:
    """Being a Sayso admin must give no power over the rest of the project."""
    if actor.user is None or actor.user.is_superuser:
        return
    others = Permission.objects.exclude(
        content_type__app_label="approvals", codename__in=[people.ADMINISTER, people.AUDIT]
    )
    if group := Group.objects.filter(name__in=names, permissions__in=others).first():
        words = _("The group {group} has permissions outside Sayso, so ask a superuser.")
        raise Invalid.field("groups", words.format(group=group))
