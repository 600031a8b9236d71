"""Who is asking."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.utils import timezone

from approvals.accounts import people
from approvals.db.prepared import prepared, prepared_first
from approvals.domain.errors import Forbidden, Unauthenticated
from approvals.domain.states import Channel
from approvals.models import Agent, Token
from approvals.models.agents import bulky
from approvals.models.deputies import deputyships_at
from sayso_client.shared.language import gettext as _

if TYPE_CHECKING:
    from django.contrib.auth.models import User


class Role(Enum):
    OVERSEER = auto()
    """An admin or an auditor, who may read everything."""
    USER = auto()
    DEPUTY = auto()
    """A user who stands in for someone today. What they may read takes far longer to ask."""
    AGENT = auto()


@dataclass(frozen=True)
class Actor:
    """A user, an agent with a token or, with neither, Sayso itself."""

    channel: Channel
    user: "User | None" = None
    agent: Agent | None = None
    starts: tuple[str, ...] | None = None
    """The only agents that its token may start."""
    requester: "User | None" = None
    """Whom its token always asks for."""
    approved_change: UUID | None = None
    """The review in which a second person has agreed to what it now does."""

    def __str__(self) -> str:
        if self.user:
            return f"user:{self.user.get_username()}"
        return f"agent:{self.agent.name}" if self.agent else "sayso"

    @cached_property
    def is_admin(self) -> bool:
        return bool(self.user and (self.user.is_superuser or _if_admin(people.key_of(self.user))))

    @cached_property
    def is_auditor(self) -> bool:
        return any(is_auditor for *_group, is_auditor in self._memberships)

    @property
    def reads_all(self) -> bool:
        return self.is_auditor or self.is_admin

    @cached_property
    def groups(self) -> dict[int, str]:
        """The names of the user's groups, by id. An auditor's give no vote, and so do not count."""
        found = [(pk, name) for pk, name, _ in self._memberships if pk and not self.is_auditor]
        return dict(sorted(found, key=lambda group: group[1]))

    @cached_property
    def _memberships(self) -> list[tuple[int, str, bool]]:
        return _groups_of(people.key_of(self.user)) if self.user else []

    @cached_property
    def owned_agents(self) -> set[str]:
        owned = Agent.objects.filter(owners__in=list(self.groups))
        return set(owned.values_list("name", flat=True))

    def manages(self, agent_name: str) -> bool:
        """Whether they may pause this agent, and propose rules for it."""
        return self.is_admin or agent_name in self.owned_agents

    @cached_property
    def principals(self) -> "list[Actor]":
        """The people whom the user stands in for today. Whom those stand in for does not count."""
        if self.user is None or self.is_auditor:
            return []
        found = _stood_in_for(people.key_of(self.user), timezone.now())
        return [Actor(self.channel, user=each) for each in found]

    @property
    def standing(self) -> tuple[Role, Value, datetime]:
        """All that decides what it may read: its role, the user's or agent's id, and the time."""
        if self.user:
            role = (
                Role.OVERSEER if self.reads_all else Role.DEPUTY if self.principals else Role.USER
            )
            return role, people.key_of(self.user), timezone.now()
        return Role.AGENT, Value(self.agent.pk if self.agent else 0), timezone.now()

    def standings(self) -> Iterator[tuple[Role, Value, datetime]]:
        """To find one row. Most are open to the user anyway, with no permission to look up."""
        if self.user and not self.user.is_superuser:
            yield Role.USER, people.key_of(self.user), timezone.now()
        if (standing := self.standing)[0] != Role.USER:
            yield standing


WORKER = Actor(Channel.WORKER)
OPERATOR = Actor(Channel.COMMAND)


def require_admin(actor: Actor) -> None:
    """Whoever can run a command on the server has an admin's powers already."""
    if not (actor.is_admin or actor == OPERATOR):
        raise Forbidden(_("Only an admin can do that."))


def require_manager(actor: Actor, agent_name: str) -> None:
    if not (actor == OPERATOR or actor.manages(agent_name)):
        raise Forbidden(_("Only an admin, or an owner of this agent, can do that."))


def acts_alone(actor: Actor) -> bool:
    """Whether their changes to the settings need nobody else.

    Deactivated admins count, or one admin could deactivate the rest and then be the only one.
    """
    if actor.user is None:
        return actor == OPERATOR
    return actor.is_admin and not people.admins().exclude(pk=actor.user.pk).exists()


def require_authority(actor: Actor) -> None:
    """For each service that could loosen anything. Pages reach them through `reviews.changes`."""
    if not (actor.approved_change or acts_alone(actor)):
        require_admin(actor)
        raise Forbidden(_("A second admin must approve that."))


def require_auditor(actor: Actor) -> None:
    if not (actor.reads_all or actor == OPERATOR):
        raise Forbidden(_("Only an admin or an auditor can see that."))


def refuse_auditor(actor: Actor) -> None:
    if actor.is_auditor:
        raise Forbidden(_("An auditor can read everything, but change nothing."))


def token_digest(secret: str) -> str:
    # A token is 256 random bits, so it needs no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def valid_token(secret: str) -> Token:
    token = _tokens(token_digest(secret))
    if token is None or any(not user.is_active for user in (token.user, token.requester) if user):
        raise Unauthenticated("This token is not valid.")
    if token.is_expired:
        raise Unauthenticated("This token has expired.")
    return token


@prepared_first
def _tokens(digest: str) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user", "agent")
    tokens = tokens.defer("digest", "name", "created_at", "revoked_at", *bulky("agent"))
    is_held = Q(user=None) | Q(Exists(people.everyone().filter(pk=OuterRef("user"))))
    return tokens.filter(is_held, digest=digest, revoked_at=None)


@prepared
def _groups_of(user: Value) -> "QuerySet[User, Any]":
    is_auditor = Exists(people.auditors().filter(pk=user))
    return people.everyone().filter(pk=user).values_list("groups", "groups__name", is_auditor)


@prepared
def _stood_in_for(deputy: Value, now: datetime) -> "QuerySet[User]":
    away = deputyships_at(now).filter(deputy=deputy).values("person")
    return people.by_name(people.active().filter(pk__in=away))


@prepared
def _if_admin(user: Value) -> "QuerySet[User, tuple[bool]]":
    return people.admins().filter(pk=user).values_list("is_superuser")
