from typing import Any

from django.db import migrations
from django.utils import timezone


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


class Migration(migrations.Migration):
    dependencies = [("approvals", "0017_changes_and_scopes")]

    operations = [migrations.RunPython(revoke, migrations.RunPython.noop)]
