from typing import Any

from django.contrib.auth import get_user_model
from django.db import migrations
from django.db.models import F
from django.db.models.functions import Coalesce
from django.utils import timezone

from approvals.domain.requesters import names_in
from approvals.domain.text import normal_form


def revoke(apps: Any, schema_editor: Any) -> None:
    """An admin who made a token on the pages for another person could decide in their name."""
    Token = apps.get_model("approvals", "Token")
    UnsealedEvent = apps.get_model("approvals", "UnsealedEvent")
    now = timezone.now()
    for model in (apps.get_model("approvals", "AuditEvent"), UnsealedEvent):
        for event in list(model.objects.filter(action="token.issued", channel="web")):
            details = event.details
            personal = Token.objects.filter(pk=details["token"], agent=None, revoked_at=None)
            if details.get("holder") != event.actor and personal.update(revoked_at=now):
                UnsealedEvent.objects.create(
                    at=now.replace(microsecond=0),
                    action="token.revoked",
                    actor="sayso",
                    channel="worker",
                    details={**details, "message": "An admin had made it for another person."},
                )


def mark_self_approvals(apps: Any, schema_editor: Any) -> None:
    """These were found by comparing names, which an erasure can change."""
    Decision = apps.get_model("approvals", "Decision")
    model = get_user_model()
    fields = (model.USERNAME_FIELD, model.get_email_field_name())
    votes = Decision.objects.exclude(user=None).select_related("user", "on_behalf_of")
    votes = votes.annotate(
        named=Coalesce("review__run__requester", "review__requester"),
        starter=F("review__run__started_by_user"),
    )
    found = [
        vote.pk
        for vote in votes.iterator()
        for user in filter(None, [vote.user, vote.on_behalf_of])
        if user.pk == vote.starter
        or {normal_form(str(getattr(user, f, "") or "")) for f in fields} & {*names_in(vote.named)}
    ]
    Decision.objects.bulk_update(
        [Decision(pk=pk, by_requester=True) for pk in found], ["by_requester"], batch_size=200
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0017_changes_and_scopes")]

    operations = [
        migrations.RunPython(revoke, migrations.RunPython.noop),
        migrations.RunPython(mark_self_approvals, migrations.RunPython.noop),
    ]
