"""Changes to people, groups and agents' tokens."""

from datetime import date, timedelta
from typing import Any

from django.contrib.auth.models import Group
from django.utils import timezone

from approvals.accounts import deputies, factors, groups, people, tokens, users
from approvals.accounts.actors import Actor
from approvals.db.transactions import after_commit, write_transaction
from approvals.domain.changes import ChangeKind
from approvals.models import Deputyship, Token
from approvals.reviews.changes.base import Change
from approvals.reviews.decisions import turns
from sayso_client.shared.values import Json


class AddPerson(Change):
    kind, lock = ChangeKind.ADD_PERSON, "accounts"
    name: str
    email: str
    groups: list[str]
    admin: bool
    auditor: bool

    def subject(self) -> str:
        return self.name

    def state(self) -> Json:
        user = people.user_named(self.name)
        return user and users.standing_of(user)

    def apply(self, actor: Actor) -> None:
        users.add_user(actor=actor, **self.model_dump())


class _OfAPerson(Change):
    lock = "accounts"
    person: str
    """Their primary key."""

    @property
    def user(self) -> Any:
        return people.everyone().get(pk=self.person)

    def subject(self) -> str:
        return str(self.user.get_username())


class ChangePerson(_OfAPerson):
    kind = ChangeKind.CHANGE_PERSON
    groups: list[str]
    admin: bool
    auditor: bool
    email: str | None = None
    active: bool | None = None

    def state(self) -> Json:
        return users.standing_of(self.user)

    def apply(self, actor: Actor) -> None:
        with write_transaction():
            users.change_user(actor=actor, user=self.user, **self.model_dump(exclude={"person"}))
            after_commit(turns.refresh_stale)


class RemoveSecondFactor(_OfAPerson):
    kind = ChangeKind.REMOVE_SECOND_FACTOR

    def state(self) -> Json:
        return {"second_factors": factors.kinds_of(self.user)}

    def apply(self, actor: Actor) -> None:
        factors.remove_second_factor(actor=actor, user=self.user)


class NameDeputy(_OfAPerson):
    kind = ChangeKind.NAME_DEPUTY
    deputy: str
    first: date
    last: date
    time_zone: str
    """The proposer's, whose days these are."""

    def applies_at_once(self, actor: Actor) -> bool:
        return bool(self.user == actor.user)

    def state(self) -> Json:
        """The first day is as it was asked for, since the stored one is never in the past."""
        same = Deputyship.objects.filter(person=self.user, deputy=self._deputy())
        with timezone.override(self.time_zone):
            row = same.filter(starts_at__date__gte=self.first, ends_at__date=self.last).first()
        days = {"first_day": self.first.isoformat(), "last_day": self.last.isoformat()}
        return row and {"deputy": row.deputy.get_username(), **days}

    def apply(self, actor: Actor) -> None:
        with timezone.override(self.time_zone):
            deputies.name_deputy(
                actor=actor,
                person=self.user,
                deputy=self._deputy(),
                first=self.first,
                last=self.last,
            )

    def _deputy(self) -> Any:
        return people.everyone().get(pk=self.deputy)


class DeleteGroup(Change):
    kind, lock = ChangeKind.DELETE_GROUP, "accounts"
    name: str

    def subject(self) -> str:
        return self.name

    def state(self) -> Json:
        group = Group.objects.filter(name=self.name).first()
        members = people.by_name(people.everyone().filter(groups__name=self.name))
        return group and {"name": group.name, "members": [each.get_username() for each in members]}

    def apply(self, actor: Actor) -> None:
        groups.delete_group(actor=actor, group=Group.objects.get(name=self.name))


class AddToken(Change):
    """Its proposer is shown the secret at once, and it works once this is made."""

    kind, lock = ChangeKind.ADD_TOKEN, "agents"
    name: str
    digest: str
    label: str
    lasts: timedelta | None
    starts: list[str] | None
    requester: str | None

    def subject(self) -> str:
        return self.name

    def state(self) -> Json:
        token = Token.objects.filter(digest=self.digest).first()
        return token and {
            "agent": self.name,
            "name": token.name,
            "may_start": "*" if token.starts is None else token.starts,
            "asks_for": token.requester and token.requester.get_username(),
            "lasts_days": token.expires_at and (token.expires_at - token.created_at).days,
        }

    def apply(self, actor: Actor) -> None:
        tokens.add_agent_token(actor=actor, **self.model_dump())
