from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_squashed_0027"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="review",
            name="review_history",
        ),
        migrations.RemoveIndex(
            model_name="run",
            name="run_families",
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["run", "status", "created_at"], name="review_of_a_run"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False)),
                fields=["closed_at"],
                name="review_history",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("family__isnull", False)),
                fields=["family"],
                name="run_families",
            ),
        ),
    ]
