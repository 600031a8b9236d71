from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import audit
from approvals.accounts.actors import Actor, require_authority
from approvals.db.transactions import write_transaction
from approvals.domain.changes import ChangeKind
from approvals.models import StoredRule
from approvals.reviews.changes.base import Change
from sayso_client.shared.values import Json


class RestoreRule(Change):
    kind, lock = ChangeKind.RESTORE_RULE, "rules"

    pk: int

    def subject(self) -> str:
        return StoredRule.objects.get(pk=self.pk).name

    def state(self) -> Json:
        stored = StoredRule.objects.get(pk=self.pk)
        by = stored.suspended_by_id and str(stored.suspended_by_id)
        return {
            "suspended": bool(stored.suspended_for),
            "by_request": by,
            "rule": stored.definition,
        }

    def consequences(self) -> list[str]:
        why = StoredRule.objects.get(pk=self.pk).why_suspended
        return [why, _("The rule would let calls run unseen again.")]

    @write_transaction()
    def apply(self, actor: Actor) -> None:
        require_authority(actor)
        suspended = StoredRule.objects.filter(pk=self.pk).exclude(suspended_for="")
        if suspended.update(suspended_for="", suspended_by=None, restored_at=timezone.now()):
            audit.record("rule.restored", actor, rule=self.subject())


KIND = RestoreRule
