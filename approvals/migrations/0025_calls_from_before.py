"""0.2.0 did not record a RemoteGraph's calls. Any run that is yet to end may be one."""

from typing import Any

from django.db import migrations


def mark_unfinished_runs(apps: Any, schema_editor: Any) -> None:
    run, call = (apps.get_model("approvals", name) for name in ("Run", "RemoteCall"))
    unfinished = run.objects.filter(ended_at=None).values_list("pk", flat=True)
    call.objects.bulk_create([call(run_id=pk) for pk in unfinished], batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0024_front_ends")]

    operations = [migrations.RunPython(mark_unfinished_runs, migrations.RunPython.noop)]
