from contextlib import contextmanager

from django.db import connection


@contextmanager
def unguarded():
    """Take the audit table's triggers away for a while, as the database's owner could."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            off, on = (["SET session_replication_role = " + role] for role in ("replica", "origin"))
        else:
            cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
            triggers = dict(cursor.fetchall())
            off, on = [f"DROP TRIGGER {name}" for name in triggers], triggers.values()
        for statement in off:
            cursor.execute(statement)
        try:
            yield
        finally:
            for statement in on:
                cursor.execute(statement)


def empty_every_table():
    """Django's own flush takes ten times as long, and the audit trail would refuse it."""
    kept = ("django_migrations", "django_content_type", "auth_permission")
    tables = [name for name in connection.introspection.table_names() if name not in kept]
    with unguarded(), connection.constraint_checks_disabled(), connection.cursor() as cursor:
        script = "".join(f"DELETE FROM {name};" for name in tables)
        if connection.vendor == "postgresql":
            script += "DELETE FROM sayso_jobs.procrastinate_jobs;"
        (cursor.execute if connection.vendor == "postgresql" else cursor.executescript)(script)
