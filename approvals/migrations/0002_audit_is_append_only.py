"""Makes the database itself refuse to change or delete an audit event."""

from django.db import migrations


def _trigger(operation: str) -> migrations.RunSQL:
    name = f"approvals_auditevent_no_{operation.lower()}"
    return migrations.RunSQL(
        f"CREATE TRIGGER {name} BEFORE {operation} ON approvals_auditevent "
        "BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only.'); END",
        reverse_sql=f"DROP TRIGGER {name}",
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]
    operations = [_trigger("UPDATE"), _trigger("DELETE")]
