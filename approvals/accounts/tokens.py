"""API tokens."""

import secrets
from contextlib import suppress
from datetime import timedelta

from django.db import OperationalError
from django.utils import timezone

from approvals import audit
from approvals.db.transactions import writing
from approvals.domain.agent_names import check_agent_name
from approvals.domain.errors import NotFound
from approvals.models import Agent, Token
from approvals.queries.actors import Actor, require_admin, token_digest
from approvals.queries.people import user_named

_USE_NOTED_EVERY = timedelta(minutes=1)


@writing()
def issue_user_token(
    *, actor: Actor, name: str, label: str = "", lasts: timedelta | None = None
) -> str:
    require_admin(actor)
    if (user := user_named(name)) is None:
        raise NotFound(f"There is no user named {name}. Create one with: sayso adduser NAME")
    return _issue(actor, Token(user=user, name=label), lasts)


@writing()
def issue_agent_token(
    *, actor: Actor, name: str, label: str = "", lasts: timedelta | None = None
) -> str:
    """Make a token for an agent. An unknown name becomes an outside agent."""
    require_admin(actor)
    check_agent_name(name)
    return _issue(actor, Token(agent=Agent.objects.get_or_create(name=name)[0], name=label), lasts)


@writing()
def revoke_token(*, actor: Actor, token: Token) -> None:
    require_admin(actor)
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _audit("token.revoked", actor, token)


def note_use(token: Token) -> None:
    now = timezone.now()
    if token.used_at is None or now - token.used_at > _USE_NOTED_EVERY:
        # Reading must go on when the disk is full.
        with suppress(OperationalError), writing():
            Token.objects.filter(pk=token.pk).update(used_at=now)


def _issue(actor: Actor, token: Token, lasts: timedelta | None) -> str:
    secret = f"sayso_{secrets.token_urlsafe(32)}"
    token.digest, token.expires_at = token_digest(secret), timezone.now() + lasts if lasts else None
    token.save()
    _audit("token.issued", actor, token)
    return secret


def _audit(action: str, actor: Actor, token: Token) -> None:
    holder = str(Actor(actor.channel, user=token.user, agent=token.agent))
    details = {"token": token.pk, "name": token.name, "expires_at": token.expires_at}
    audit.record(action, actor, run_id=None, review_id=None, holder=holder, **details)
