"""Who is asking."""

import hashlib
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db.models import QuerySet

from approvals.domain.errors import Forbidden, Unauthenticated
from approvals.domain.language import gettext as _
from approvals.domain.states import Channel
from approvals.models import Agent, Token
from approvals.models.agents import bulky
from approvals.models.prepared import prepared

if TYPE_CHECKING:
    from django.contrib.auth.models import User


class Role(Enum):
    ADMIN = auto()
    USER = auto()
    AGENT = auto()


@dataclass(frozen=True)
class Actor:
    """A user, an agent with a token or, with neither, Sayso itself."""

    channel: Channel
    user: "User | None" = None
    agent: Agent | None = None

    def __str__(self) -> str:
        if self.user:
            return f"user:{self.user.get_username()}"
        return f"agent:{self.agent.name}" if self.agent else "sayso"

    @property
    def is_admin(self) -> bool:
        return bool(self.user and self.user.is_superuser)

    @cached_property
    def groups(self) -> dict[int, str]:
        """The names of the user's groups, by id."""
        return dict(_groups_of(self.user.pk)) if self.user else {}

    @property
    def standing(self) -> tuple[Role, int]:
        """All that decides what it may read: its role, and the user's or the agent's id."""
        if self.user:
            return Role.ADMIN if self.is_admin else Role.USER, self.user.pk
        return Role.AGENT, self.agent.pk if self.agent else 0


WORKER = Actor(Channel.WORKER)
OPERATOR = Actor(Channel.COMMAND)


def require_admin(actor: Actor) -> None:
    """Whoever can run a command on the server has an admin's powers already."""
    if not (actor.is_admin or actor == OPERATOR):
        raise Forbidden(_("Only an admin can do that."))


def token_digest(secret: str) -> str:
    # A token is 256 random bits, so it needs no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def valid_token(secret: str) -> Token:
    token = next(iter(_tokens(token_digest(secret))), None)
    if token is None or (token.user and not token.user.is_active):
        raise Unauthenticated("This token is not valid.")
    if token.is_expired:
        raise Unauthenticated("This token has expired.")
    return token


def user_named(name: str) -> "User | None":
    model = get_user_model()
    return model.objects.filter(**{f"{model.USERNAME_FIELD}__iexact": name}).first()


def nobody_can_sign_in() -> bool:
    return not get_user_model().objects.exists()


@prepared
def _tokens(digest: str) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user", "agent").defer(*bulky("agent"))
    return tokens.filter(digest=digest, revoked_at=None)


@prepared
def _groups_of(user_id: int) -> QuerySet[Group, tuple[int, str]]:
    return Group.objects.filter(user=user_id).order_by("name").values_list("id", "name")
