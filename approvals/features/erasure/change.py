"""Erasing a customer's data, as a change."""

from functools import cached_property

from approvals.accounts.actors import OPERATOR, Actor
from approvals.domain.changes import ChangeKind
from approvals.features.erasure.redacting import erase
from approvals.features.erasure.searching import Findings, find
from approvals.reviews.changes.base import Change
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.values import Json


class Erase(Change):
    """It also deletes files and checkpoints, so no transaction can hold it or take it back."""

    kind, lock = ChangeKind.ERASE, "erasure"
    is_transactional = False
    text: str
    event: int | None = None
    """The number of its audit event, once it is made."""

    @cached_property
    def found(self) -> Findings:
        return find(actor=OPERATOR, text=self.text)

    def subject(self) -> str:
        return ""

    def private(self) -> str:
        return self.text

    def state(self) -> Json:
        with written_for(ENGLISH):
            return self.found.counts() or None

    def apply(self, actor: Actor) -> None:
        self.event = erase(actor=actor, found=self.found)


KIND = Erase
