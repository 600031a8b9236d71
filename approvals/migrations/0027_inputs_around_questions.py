from django.db import migrations

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0026_shared_arguments"),
    ]

    operations = [
        migrations.AddField(
            model_name="pause",
            name="inputs_around",
            field=approvals.models.fields.ExactJSONField(
                default=dict,
                help_text="For their rules: what each node or task around its own was given.",
            ),
        ),
    ]
