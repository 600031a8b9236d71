"""Lets `flush`, and so a project's `TransactionTestCase`, pass over an audit trail that is empty."""

from typing import Any

from django.db import migrations

_FUNCTION = """
    CREATE OR REPLACE FUNCTION approvals_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP = 'TRUNCATE' AND NOT EXISTS (SELECT FROM approvals_auditevent) THEN
            RETURN NULL;
        END IF;
        RAISE integrity_constraint_violation USING MESSAGE = 'The audit trail is append-only.';
    END $$
"""


def replace_function(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(_FUNCTION, None)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_drop_moved_fields")]
    operations = [migrations.RunPython(replace_function, migrations.RunPython.noop)]
