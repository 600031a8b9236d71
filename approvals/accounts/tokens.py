"""API tokens."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import OperationalError
from django.db.models import Q
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import (
    OPERATOR,
    WORKER,
    Actor,
    require_admin,
    require_authority,
    token_digest,
)
from approvals.accounts.people import user_named
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Forbidden, NotFound
from approvals.models import Agent, Token
from approvals.policy.agent_names import check_agent_name
from approvals.reviews.agents.queries import agent_names
from sayso_client.shared.language import gettext as _

_USE_NOTED_EVERY = timedelta(minutes=1)


def new_secret() -> str:
    return f"sayso_{secrets.token_urlsafe(32)}"


@write_transaction()
def issue_user_token(
    *,
    actor: Actor,
    name: str,
    label: str = "",
    lasts: timedelta | None = None,
    starts: Sequence[str] | None = None,
) -> str:
    """Whoever holds it decides in that person's name, so nobody makes one for a colleague."""
    user, secret = _existing_user(name), new_secret()
    if not (actor == OPERATOR or actor.user == user):
        raise Forbidden(_("People make their own tokens."))
    _save(actor, Token(user=user, name=label, digest=token_digest(secret)), lasts, starts)
    return secret


def issue_agent_token(*, actor: Actor, name: str, **terms: Any) -> str:
    secret = new_secret()
    add_agent_token(actor=actor, name=name, digest=token_digest(secret), **terms)
    return secret


@write_transaction()
def add_agent_token(
    *,
    actor: Actor,
    name: str,
    digest: str,
    label: str = "",
    lasts: timedelta | None = None,
    starts: Sequence[str] | None = None,
    requester: str | None = None,
) -> None:
    """Make a secret, given by its digest, an agent's token. An unknown name becomes an agent."""
    require_authority(actor)
    locks.lock("agents")
    check_agent_name(name, beside=agent_names())
    token = Token(agent=Agent.objects.get_or_create(name=name)[0], name=label, digest=digest)
    token.requester = None if requester is None else _existing_user(requester)
    _save(actor, token, lasts, starts)


@write_transaction()
def revoke_token(*, actor: Actor, token: Token) -> None:
    if actor.user is None or actor.user not in (token.user, token.requester):
        require_admin(actor)
    _revoke(actor, token)


@write_transaction()
def revoke_tokens_of(user: Any) -> None:
    for token in Token.objects.filter(Q(user=user) | Q(requester=user), revoked_at=None):
        _revoke(WORKER, token)


def note_use(token: Token) -> None:
    now = timezone.now()
    if token.used_at is None or now - token.used_at > _USE_NOTED_EVERY:
        # Reading must go on when the disk is full.
        with suppress(OperationalError), write_transaction():
            Token.objects.filter(pk=token.pk).update(used_at=now)


def _existing_user(name: str) -> Any:
    if (user := user_named(name)) is None:
        raise NotFound(f"There is no user named {name}. Create one with: sayso adduser NAME")
    return user


def _save(
    actor: Actor, token: Token, lasts: timedelta | None, starts: Sequence[str] | None
) -> None:
    for name in starts or ():
        check_agent_name(name, at=("starts",), beside=agent_names())
    token.starts = None if starts is None else sorted(set(starts))
    token.expires_at = token.created_at + lasts if lasts else None
    token.save()
    _audit("token.issued", actor, token)


def _revoke(actor: Actor, token: Token) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _audit("token.revoked", actor, token)


def _audit(action: str, actor: Actor, token: Token) -> None:
    holder = str(Actor(actor.channel, user=token.user, agent=token.agent))
    details = {"token": token.pk, "name": token.name, "expires_at": token.expires_at}
    details |= {} if token.starts is None else {"starts": token.starts}
    details |= {"for": token.requester.get_username()} if token.requester else {}
    audit.record(action, actor, run_id=None, review_id=None, holder=holder, **details)
