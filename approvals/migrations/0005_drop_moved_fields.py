from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("approvals", "0004_fill_in_earlier_rows")]

    operations = [
        migrations.RemoveField(
            model_name="review",
            name="at_gate",
        ),
        migrations.RemoveField(
            model_name="review",
            name="batch_size",
        ),
        migrations.RemoveField(
            model_name="review",
            name="built_on",
        ),
        migrations.RemoveField(
            model_name="review",
            name="dialect",
        ),
        migrations.RemoveField(
            model_name="review",
            name="family_notice",
        ),
        migrations.RemoveField(
            model_name="review",
            name="held_output",
        ),
        migrations.RemoveField(
            model_name="review",
            name="key",
        ),
        migrations.RemoveField(
            model_name="review",
            name="notice",
        ),
        migrations.RemoveField(
            model_name="review",
            name="position",
        ),
        migrations.RemoveField(
            model_name="review",
            name="superseded",
        ),
        migrations.RemoveField(
            model_name="review",
            name="task",
        ),
        migrations.RemoveField(
            model_name="review",
            name="used_by",
        ),
    ]
