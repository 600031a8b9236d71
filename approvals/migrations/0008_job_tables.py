"""Makes Procrastinate's tables, in a schema that no other Procrastinate app looks in."""

from typing import Any

from django.db import migrations

_PIN_SEARCH_PATH = """
    DO $$ DECLARE one regprocedure; BEGIN
        FOR one IN SELECT oid FROM pg_proc WHERE pronamespace = 'sayso_jobs'::regnamespace LOOP
            EXECUTE format('ALTER FUNCTION %s SET search_path = sayso_jobs', one);
        END LOOP;
    END $$
"""


def note_earlier_runs(apps: Any, schema_editor: Any) -> None:
    """A worker gives a job to each that is queued or running, as it starts."""
    runs = apps.get_model("approvals", "Run").objects.using(schema_editor.connection.alias)
    runs.update(has_begun=True)


def create_schema(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor != "postgresql":
        return
    from procrastinate.schema import SchemaManager  # An extra.

    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SHOW search_path")
        (before,) = cursor.fetchone()
        cursor.execute("CREATE SCHEMA sayso_jobs")
        cursor.execute("SET LOCAL search_path = sayso_jobs")
        cursor.execute(SchemaManager.get_schema())
        cursor.execute(_PIN_SEARCH_PATH)
        cursor.execute("SELECT set_config('search_path', %s, true)", [before])


def drop_schema(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("DROP SCHEMA sayso_jobs CASCADE")


class Migration(migrations.Migration):
    dependencies = [("approvals", "0007_jobs_and_locks")]
    operations = [
        migrations.RunPython(note_earlier_runs, migrations.RunPython.noop),
        migrations.RunPython(create_schema, drop_schema),
    ]
