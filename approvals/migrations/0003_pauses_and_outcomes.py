import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0002_audit_is_append_only"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FormSubmission",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "location",
                    models.TextField(
                        blank=True, help_text="Where it led. Empty while it is under way."
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                (
                    "review",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pause",
                        serialize=False,
                        to="approvals.review",
                    ),
                ),
                (
                    "task",
                    approvals.models.fields.AnyTextField(
                        help_text="The checkpoint namespace of the task that asked."
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                (
                    "slot",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="The task, and any step around it, that calls it."
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        blank=True,
                        help_text="The key that this call had when it was first made.",
                        max_length=64,
                    ),
                ),
                (
                    "tool_call",
                    models.CharField(
                        blank=True,
                        help_text="Marks the model's call that it is, or is made within.",
                        max_length=80,
                    ),
                ),
                (
                    "tool_call_id",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="The call that middleware asks about."
                    ),
                ),
                (
                    "position",
                    models.PositiveIntegerField(default=0, help_text="Its place in a batch."),
                ),
                ("batch_size", models.PositiveIntegerField(default=1)),
                (
                    "at_gate",
                    models.BooleanField(
                        default=False, help_text="It stands before a node that does not ask."
                    ),
                ),
                (
                    "dialect",
                    models.CharField(
                        blank=True, help_text="Empty if Sayso holds the step.", max_length=32
                    ),
                ),
                (
                    "held_output",
                    models.BinaryField(
                        help_text="At a breakpoint after a node: its output.", null=True
                    ),
                ),
                (
                    "used_by",
                    models.CharField(
                        blank=True,
                        help_text="The key of the tool call that ran on this approval.",
                        max_length=64,
                    ),
                ),
                (
                    "delivered",
                    models.BooleanField(
                        default=False,
                        help_text="The graph has been handed this answer to its own interrupt.",
                    ),
                ),
                (
                    "came_back",
                    models.BooleanField(
                        default=False,
                        help_text="It follows another, and its call was made again just as it is.",
                    ),
                ),
                (
                    "built_on",
                    models.BooleanField(
                        default=False,
                        help_text="Saved work rests on its answer, which so cannot be taken back.",
                    ),
                ),
                (
                    "superseded",
                    models.BooleanField(default=False, help_text="Its key may be asked again."),
                ),
            ],
        ),
        migrations.AlterModelOptions(
            name="storedrule",
            options={
                "ordering": ["position"],
                "permissions": [("administer", "Can administer Sayso")],
            },
        ),
        migrations.RemoveConstraint(
            model_name="decision",
            name="decision_type_is_known",
        ),
        migrations.RemoveConstraint(
            model_name="review",
            name="one_review_per_call",
        ),
        migrations.AddField(
            model_name="agent",
            name="fingerprints",
            field=approvals.models.fields.ExactJSONField(
                default=dict, help_text="Of each step's schema, by `kind:name`."
            ),
        ),
        migrations.AddField(
            model_name="effect",
            name="resolved_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="effect",
            name="retry_voters",
            field=models.ManyToManyField(
                help_text="Who has said to try again so far.",
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="effect",
            name="traceback",
            field=approvals.models.fields.AnyTextField(blank=True, help_text="For admins only."),
        ),
        migrations.AddField(
            model_name="effect",
            name="words",
            field=approvals.models.fields.AnyTextField(
                blank=True, help_text="Its result's values, in lower case, for search."
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="barred",
            field=models.ManyToManyField(
                help_text="Those who may only reject it.",
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="fingerprint",
            field=models.CharField(
                blank=True,
                help_text="Of the step's own schema, if that was at hand.",
                max_length=64,
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="follows",
            field=models.ForeignKey(
                help_text="The review of the same call that this one asks again.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="followers",
                to="approvals.review",
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="fork_notices",
            field=approvals.models.fields.ExactJSONField(
                default=list, help_text="What the run's relatives have done."
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="not_run",
            field=models.CharField(
                blank=True,
                help_text="A remark's code: why it was approved, and never ran.",
                max_length=32,
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="notices",
            field=approvals.models.fields.ExactJSONField(
                default=list, help_text="What Sayso wants the reviewer to know."
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="outcome_words",
            field=approvals.models.fields.AnyTextField(
                blank=True, help_text="Who decided it and why, in lower case."
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="reopened_at",
            field=models.DateTimeField(help_text="When its approval last went stale.", null=True),
        ),
        migrations.AddField(
            model_name="review",
            name="repeats",
            field=models.ForeignKey(
                help_text="The review under which this call has already been started.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="approvals.review",
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="written",
            field=approvals.models.fields.ExactJSONField(
                default=None, help_text="A tool's arguments before validation, secrets included."
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="secrets",
            field=approvals.models.fields.ExactJSONField(
                default=list, help_text="What is masked in `content`, by path."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="is_follow_up",
            field=models.BooleanField(default=False, help_text="Its thread had an earlier run."),
        ),
        migrations.AddField(
            model_name="run",
            name="left_undone",
            field=models.BooleanField(
                default=False,
                help_text="It ended with an action that was refused, failed or never ran.",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="secret_input",
            field=approvals.models.fields.ExactJSONField(
                default=None, help_text="The input as it was given, if that differs."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="secrets",
            field=approvals.models.fields.ExactJSONField(
                default=list, help_text="What to strike out of all that is shown."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="words",
            field=approvals.models.fields.AnyTextField(
                blank=True, help_text="Its input's values, in lower case, for search."
            ),
        ),
        migrations.AddField(
            model_name="stepcall",
            name="digests",
            field=approvals.models.fields.ExactJSONField(
                default=dict, help_text="What stands for each long one."
            ),
        ),
        migrations.AddField(
            model_name="stepcall",
            name="units",
            field=approvals.models.fields.ExactJSONField(
                default=dict, help_text="The currency and units of each amount."
            ),
        ),
        migrations.AlterField(
            model_name="decision",
            name="type",
            field=models.CharField(
                choices=[
                    ("approve", "Approve"),
                    ("edit", "Edit"),
                    ("reject", "Reject"),
                    ("respond", "Respond"),
                    ("reuse", "Reuse"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="input",
            field=approvals.models.fields.ExactJSONField(
                help_text="Without its secrets, once they are known to be such."
            ),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["ended_at"], name="effects_by_end"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.CheckConstraint(
                condition=models.Q(("type__in", ["approve", "edit", "reject", "respond", "reuse"])),
                name="decision_type_is_known",
            ),
        ),
        migrations.AddField(
            model_name="pause",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="pauses",
                to="approvals.run",
            ),
        ),
        migrations.AddConstraint(
            model_name="pause",
            constraint=models.UniqueConstraint(
                condition=models.Q(("superseded", False)),
                fields=("run", "key", "position"),
                name="one_pause_per_call",
            ),
        ),
    ]
