from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0019_shared_lists_and_retry_after")]

    operations = [
        migrations.RenameField("effect", "doubts", "unknown_count"),
        migrations.RenameField("pause", "origin", "first_key"),
        migrations.RenameField("run", "deaths", "crash_count"),
        migrations.AddField(
            "participant",
            "is_needed_later",
            models.BooleanField(default=False, help_text="So it is not their turn."),
        ),
    ]
