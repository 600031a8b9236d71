"""What every kind of change can do."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import BaseModel

from approvals.accounts.actors import Actor
from approvals.domain.changes import ChangeKind
from sayso_client.shared.values import Json


class Change(BaseModel):
    """Its fields are stored while it waits, and so name rows rather than hold them."""

    kind: ClassVar[ChangeKind]
    lock: ClassVar[str]
    """Held from the check of its "before" until it is made."""
    is_transactional: ClassVar[bool] = True

    @abstractmethod
    def subject(self) -> str:
        """Name what it is about, for its title."""

    @abstractmethod
    def state(self) -> Json:
        """Read what it would replace or, once it is made, what it has left."""

    @abstractmethod
    def apply(self, actor: Actor) -> None: ...

    def agent_name(self) -> str | None:
        """Name the agent whose owners may propose it. With none, only admins may."""
        return None

    def applies_at_once(self, actor: Actor) -> bool:
        return False

    def consequences(self) -> list[str]:
        """Say what it would do, where its before and after do not."""
        return []

    def private(self) -> str:
        """Give what only those who decide it may see, and only while it waits."""
        return ""
