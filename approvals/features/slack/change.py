from django.utils.translation import gettext as _

from approvals import audit
from approvals.accounts.actors import Actor, require_admin, require_authority
from approvals.db.transactions import write_transaction
from approvals.domain.changes import ChangeKind
from approvals.features.slack.web_api import note
from approvals.models import SlackConnection
from approvals.reviews.changes.base import Change
from sayso_client.shared.values import Json


class SetDetail(Change):
    kind, lock = ChangeKind.SLACK_DETAIL, "slack"

    titles_only: bool

    def subject(self) -> str:
        return ""

    def applies_at_once(self, actor: Actor) -> bool:
        return self.titles_only

    def state(self) -> Json:
        return {"titles_only": SlackConnection.current().titles_only}

    def consequences(self) -> list[str]:
        return [_("The values of requests would be sent to Slack, and could be approved there.")]

    @write_transaction()
    def apply(self, actor: Actor) -> None:
        (require_admin if self.titles_only else require_authority)(actor)
        note(titles_only=self.titles_only)
        audit.record("slack.detail_changed", actor, titles_only=self.titles_only)


KIND = SetDetail
