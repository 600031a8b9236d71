"""Users and tokens."""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from approvals.domain.errors import Conflict, Invalid, NotFound, Problem
from approvals.models import Agent, Token
from approvals.queries.actors import Actor, token_digest, user_named
from approvals.services import audit
from approvals.services.agents import check_agent_name

if TYPE_CHECKING:
    from django.contrib.auth.models import User

REVIEWERS = "reviewers"


def group_named(name: str) -> Group:
    """Give the group with this name in any letter case, making it if there is none."""
    name = name.strip()
    if not 0 < len(name) <= 150:
        raise Invalid.field("group", "A group's name has 1 to 150 characters.")
    return Group.objects.filter(name__iexact=name).first() or Group.objects.create(name=name)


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
    if user_named(name):
        raise Conflict(f"There is already a user named {name}.")
    model = get_user_model()
    user = model(email=email, is_superuser=admin, is_staff=admin, **{model.USERNAME_FIELD: name})
    user.set_password(password)
    try:
        user.full_clean()
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise Invalid(Problem((), message) for message in error.messages) from None
    user.save()
    memberships = [group_named(group) for group in groups or [REVIEWERS]]
    user.groups.set(memberships)
    audit.record("user.added", actor, user=name, admin=admin, member_of=[*map(str, memberships)])
    return user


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
