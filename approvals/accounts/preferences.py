"""A person's own settings."""

from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.models import Preferences


@write_transaction()
def save_preferences(*, actor: Actor, **chosen: str | bool) -> None:
    Preferences.objects.update_or_create(user=actor.user, defaults=chosen)
