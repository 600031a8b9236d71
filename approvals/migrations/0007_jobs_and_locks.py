import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0006_empty_audit_trail_may_be_flushed"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="RuleChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("web", "Web"),
                            ("api", "Api"),
                            ("command", "Command"),
                            ("worker", "Worker"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "renamed",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="Each rule's new name, by its old one."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="UnsealedEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("action", models.CharField(max_length=40)),
                ("actor", models.CharField(max_length=220)),
                ("groups", approvals.models.fields.ExactJSONField(default=list)),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("web", "Web"),
                            ("api", "Api"),
                            ("command", "Command"),
                            ("worker", "Worker"),
                        ],
                        max_length=16,
                    ),
                ),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("review_id", models.UUIDField(db_index=True, null=True)),
                ("details", approvals.models.fields.ExactJSONField(default=dict)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.RemoveField(
            model_name="job",
            name="run",
        ),
        migrations.AddField(
            model_name="review",
            name="rules_version",
            field=models.PositiveBigIntegerField(default=0, help_text="The rules that it has met."),
        ),
        migrations.AddField(
            model_name="run",
            name="deaths",
            field=models.PositiveSmallIntegerField(
                default=0,
                help_text="How many of its attempts in a row have ended with their process.",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="due_at",
            field=models.DateTimeField(help_text="When it is next to be advanced.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="has_begun",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="job",
            field=models.UUIDField(
                help_text="On PostgreSQL, the one job that may advance it.", null=True
            ),
        ),
        migrations.AddField(
            model_name="storedrule",
            name="version",
            field=models.PositiveBigIntegerField(default=0, help_text="When it last changed."),
        ),
        migrations.AlterField(
            model_name="run",
            name="kept_outputs",
            field=approvals.models.fields.ExactJSONField(
                default=dict, help_text="See engine/tool_results.py."
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "due_at"], name="runs_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("awaits_unpause", True)),
                fields=["agent"],
                name="runs_held_back",
            ),
        ),
        migrations.AddField(
            model_name="rulechange",
            name="user",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.DeleteModel(
            name="Job",
        ),
    ]
