from django.db import migrations, models

import approvals.models.fields
import approvals.models.shared_lists


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0025_calls_from_before"),
    ]

    # Every column stays as it is, so SQLite need not copy the tables.
    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="effect",
                    name="args",
                    field=approvals.models.shared_lists.SharingJSONField(),
                ),
                migrations.AlterField(
                    model_name="listsegment",
                    name="kind",
                    field=models.CharField(
                        choices=[
                            ("state", "State"),
                            ("checkpoint", "Checkpoint"),
                            ("transcript", "Transcript"),
                            ("request", "Request"),
                        ],
                        max_length=16,
                    ),
                ),
                migrations.AlterField(
                    model_name="pause",
                    name="payload",
                    field=approvals.models.shared_lists.SharingJSONField(
                        default=None,
                        help_text="The graph's own interrupt, on the first pause of its batch.",
                    ),
                ),
                migrations.AlterField(
                    model_name="revision",
                    name="content",
                    field=approvals.models.shared_lists.SharingJSONField(
                        help_text="An action's arguments, or a question's payload."
                    ),
                ),
                migrations.AlterField(
                    model_name="run",
                    name="kept_outputs",
                    field=approvals.models.fields.ExactJSONField(
                        default=dict, help_text="See hosting/tool_results.py."
                    ),
                ),
            ]
        )
    ]
