from itertools import islice
from typing import Any

from django.db import migrations

from approvals.domain.evidence import checks
from approvals.domain.evidence.leaves import leaves_of


def remember(apps: Any, schema_editor: Any) -> None:
    """An account that was paid before the upgrade is not new."""
    alias, known = schema_editor.connection.alias, apps.get_model("approvals", "KnownValue")
    effects = apps.get_model("approvals", "Effect").objects.using(alias).filter(status="succeeded")
    found = effects.order_by("ended_at").values_list(
        "review__agent", "review__name", "review__schema", "args", "ended_at", "review__created_at"
    )
    rows = (
        known(agent_id=agent, step=step, key=key, host=host, created_at=ended_at or asked_at)
        for agent, step, schema, args, ended_at, asked_at in found.iterator(500)
        for key, host in checks.keys_in([*islice(leaves_of(args, schema), 5_000)]).items()
    )
    while batch := list(islice(rows, 2_000)):
        known.objects.using(alias).bulk_create(batch, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0009_evidence")]

    operations = [migrations.RunPython(remember, migrations.RunPython.noop)]
