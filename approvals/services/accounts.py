"""Users and tokens."""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from approvals.domain.errors import Invalid, NotFound, Problem
from approvals.domain.rules.rule import REVIEWERS
from approvals.domain.values import JsonObject
from approvals.models import Agent, Token
from approvals.queries.actors import Actor, require_admin, token_digest, user_named
from approvals.services import audit
from approvals.services.agents import check_agent_name
from approvals.services.groups import group_named

if TYPE_CHECKING:
    from django.contrib.auth.models import User


@transaction.atomic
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
        raise Invalid.field("name", f"There is already a user named {name}.")
    model = get_user_model()
    user = model(**{model.USERNAME_FIELD: name})
    user.set_unusable_password()
    _save(user, groups or [REVIEWERS], admin=admin, email=email, password=password)
    audit.record("user.changed", actor, before=None, after=_standing(user))
    return user


@transaction.atomic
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
        raise Invalid.field("admin", "You cannot lock yourself out. Ask another admin.")
    user = get_user_model().objects.select_for_update().get(pk=user.pk)
    before, user.is_active = _standing(user), active
    _save(user, groups, admin=admin, email=email, password=password)
    after, is_new = _standing(user), password is not None
    audit.record("user.changed", actor, before=before, after=after, new_password=is_new)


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


@transaction.atomic
def issue_user_token(*, actor: Actor, name: str) -> str:
    if (user := user_named(name)) is None:
        raise NotFound(f"There is no user named {name}. Create one with: sayso adduser NAME")
    return _issue(actor, Token(user=user))


@transaction.atomic
def issue_agent_token(*, actor: Actor, name: str) -> str:
    """Make a token for an agent. An unknown name becomes an outside agent."""
    check_agent_name(name)
    return _issue(actor, Token(agent=Agent.objects.get_or_create(name=name)[0]))


def _issue(actor: Actor, token: Token) -> str:
    secret = f"sayso_{secrets.token_urlsafe(32)}"
    token.digest = token_digest(secret)
    token.save()
    holder = Actor(actor.channel, user=token.user, agent=token.agent)
    audit.record("token.issued", actor, token=token.pk, holder=str(holder))
    return secret
