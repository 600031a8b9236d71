"""Who is asking."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model

from approvals.domain.errors import Forbidden, Unauthenticated
from approvals.domain.states import Channel
from approvals.models import Agent, Token

if TYPE_CHECKING:
    from django.contrib.auth.models import User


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
        return (
            dict(self.user.groups.order_by("name").values_list("id", "name")) if self.user else {}
        )


WORKER = Actor(Channel.WORKER)
OPERATOR = Actor(Channel.COMMAND)


def require_admin(actor: Actor) -> None:
    """Whoever can run a command on the server has an admin's powers already."""
    if not (actor.is_admin or actor == OPERATOR):
        raise Forbidden("Only an admin can do that.")


def token_digest(secret: str) -> str:
    # A token is 256 random bits, so it needs no salt and no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def valid_token(secret: str) -> Token:
    tokens = Token.objects.select_related("user", "agent").filter(revoked_at=None)
    token = next(iter(tokens.filter(digest=token_digest(secret))), None)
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
