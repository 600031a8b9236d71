"""Who is who in Slack. It is never guessed from an address, which someone else may have set."""

import re
import secrets
from datetime import timedelta
from typing import Any

from django.utils import timezone

from approvals import audit
from approvals.accounts import people
from approvals.accounts.actors import OPERATOR, WORKER, Actor, require_admin, token_digest
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.states import Channel
from approvals.models import SlackAccount, SlackCode, SlackConnection
from sayso_client.shared.language import gettext as _

CODE_LASTS = timedelta(minutes=10)


@write_transaction()
def issue_code(*, actor: Actor) -> str:
    code = secrets.token_hex(10)
    fields = {"digest": token_digest(code), "expires_at": timezone.now() + CODE_LASTS}
    SlackCode.objects.update_or_create(user=actor.user, defaults=fields)
    return "-".join(re.findall("....", code))


@write_transaction()
def redeem(*, code: str, team: str, member: str) -> SlackAccount:
    locks.lock("slack accounts")
    digest = token_digest(re.sub(r"[\W_]", "", code).lower())
    found = SlackCode.objects.filter(digest=digest, expires_at__gt=timezone.now()).first()
    if found is None or not found.user.is_active:
        raise Forbidden(_("That code is wrong, used or too old. Get a new one in Sayso."))
    found.delete()
    return link(
        actor=Actor(Channel.SLACK, user=found.user), user=found.user, team=team, member=member
    )


@write_transaction()
def link(*, actor: Actor, user: Any, team: str, member: str) -> SlackAccount:
    """An admin may not: whoever holds the Slack account decides in that person's name."""
    if actor != OPERATOR and actor.user != user:
        raise Forbidden(_("People link their own Slack accounts."))
    if not re.fullmatch(r"[UW][A-Z0-9]{1,30}", member):
        raise Invalid.field("SLACK_USER_ID", "It looks like U012AB3CD. See the person's profile.")
    if team != SlackConnection.current().team:
        raise Forbidden(_("Sayso is connected to another workspace than yours."))
    locks.lock("slack accounts")
    if SlackAccount.objects.filter(team=team, member=member).exclude(user=user).exists():
        raise Conflict(_("This Slack account is linked to someone else. Unlink it there first."))
    _unlink(actor, user)
    account = SlackAccount.objects.create(user=user, team=team, member=member)
    _audit("slack.linked", actor, account)
    return account


@write_transaction()
def unlink(*, actor: Actor, user: Any) -> None:
    if actor.user != user:
        require_admin(actor)
    _unlink(actor, user)


@write_transaction()
def set_wants_messages(*, actor: Actor, wanted: bool) -> None:
    SlackAccount.objects.filter(user=actor.user).update(wants_messages=wanted)


def end_access(user: Any) -> None:
    """On deactivation, so that the link does not come back with the account."""
    SlackCode.objects.filter(user=user).delete()
    _unlink(WORKER, user)


def actor_for(team: str, member: str) -> Actor:
    accounts = SlackAccount.objects.filter(team=team, member=member, user__in=people.active())
    account = accounts.first() if team == SlackConnection.current().team else None
    if account is None:
        raise Forbidden(_("Your Slack account is not linked to an account in Sayso."))
    return Actor(Channel.SLACK, user=account.user)


def _unlink(actor: Actor, user: Any) -> None:
    for account in SlackAccount.objects.filter(user=user):
        _audit("slack.unlinked", actor, account)
        account.delete()


def _audit(action: str, actor: Actor, account: SlackAccount) -> None:
    name = account.user.get_username()
    audit.record(action, actor, name=name, workspace=account.team, slack_user=account.member)
