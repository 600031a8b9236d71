"""Makes the database itself refuse to change or delete an audit event."""

from typing import Any

from django.db import migrations

_REFUSAL = "'The audit trail is append-only.'"
_TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER approvals_auditevent_no_{operation} BEFORE {operation} "
        f"ON approvals_auditevent BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        for operation in ("update", "delete")
    ],
    "postgresql": [
        "CREATE FUNCTION approvals_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = {_REFUSAL}; END $$",
        "CREATE TRIGGER approvals_auditevent_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE "
        "ON approvals_auditevent EXECUTE FUNCTION approvals_refuse()",
    ],
}


def add_triggers(apps: Any, schema_editor: Any) -> None:
    for statement in _TRIGGERS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]
    operations = [migrations.RunPython(add_triggers)]
