import datetime
import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.domain.states
import approvals.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", approvals.models.fields.AnyTextField(unique=True)),
                ("hosted", models.BooleanField(default=False)),
                (
                    "error",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="Why the graph could not be loaded."
                    ),
                ),
                ("description", approvals.models.fields.AnyTextField(blank=True)),
                ("notice", approvals.models.fields.AnyTextField(blank=True)),
                ("examples", approvals.models.fields.ExactJSONField(default=dict)),
                (
                    "nodes",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="The schema of each node's input, by path."
                    ),
                ),
                (
                    "tools",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="The schema of each tool, by name."
                    ),
                ),
                ("input_schema", approvals.models.fields.ExactJSONField(default=dict)),
                ("state_schema", approvals.models.fields.ExactJSONField(default=dict)),
                ("context_schema", approvals.models.fields.ExactJSONField(default=dict)),
                (
                    "picture",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="Edges, and what each node holds and declares."
                    ),
                ),
                (
                    "changed_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When its steps last changed."
                    ),
                ),
                (
                    "paused",
                    models.BooleanField(default=False, help_text="Nothing irreversible may start."),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                ("number", models.PositiveBigIntegerField(primary_key=True, serialize=False)),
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
                ("previous_hash", models.CharField(max_length=64, unique=True)),
                ("hash", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agents", approvals.models.fields.ExactJSONField(default=list)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Preferences",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sayso_preferences",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("language", models.CharField(blank=True, max_length=8)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                ("notices", models.BooleanField(default=True)),
                ("shortcuts", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="StoredRule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150, unique=True)),
                (
                    "definition",
                    approvals.models.fields.ExactJSONField(
                        help_text="The rule as the rule file writes it."
                    ),
                ),
                ("position", models.PositiveIntegerField()),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.CharField(max_length=2000)),
                ("secret", models.CharField(max_length=100)),
                ("events", approvals.models.fields.ExactJSONField()),
                ("enabled", models.BooleanField(default=True)),
                (
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.agent",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RequestKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("caller", models.CharField(max_length=220)),
                ("key", models.CharField(max_length=255)),
                ("request_digest", models.CharField(max_length=64)),
                ("object_id", models.UUIDField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("caller", "key"), name="one_use_per_key")
                ],
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default=approvals.domain.states.ReviewStatus["PENDING"],
                        max_length=16,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=1)),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("action", "Action"), ("question", "Question")], max_length=16
                    ),
                ),
                ("name", approvals.models.fields.AnyTextField()),
                ("schema", approvals.models.fields.ExactJSONField()),
                (
                    "allowed",
                    approvals.models.fields.ExactJSONField(
                        help_text="The types of decision on offer."
                    ),
                ),
                (
                    "summary",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="A template over the arguments."
                    ),
                ),
                (
                    "button",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="A template over the arguments."
                    ),
                ),
                (
                    "description",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="The agent's own words."
                    ),
                ),
                (
                    "notice",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="What Sayso wants the reviewer to know."
                    ),
                ),
                (
                    "family_notice",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="What the original run and its forks did."
                    ),
                ),
                (
                    "ends_run",
                    models.BooleanField(
                        default=False, help_text="Whether a rejection ends the run."
                    ),
                ),
                (
                    "metadata",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="What an outside agent wants handed back."
                    ),
                ),
                (
                    "words",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="Its title and values, in lower case."
                    ),
                ),
                ("amount", models.FloatField(default=0, help_text="For sorting only.")),
                ("requester", models.CharField(blank=True, max_length=254)),
                (
                    "needs_person",
                    models.BooleanField(default=True, help_text="Even when no rule matches."),
                ),
                (
                    "automatic",
                    models.BooleanField(default=False, help_text="The rules settled it unseen."),
                ),
                (
                    "requirements",
                    approvals.models.fields.ExactJSONField(
                        default=list, help_text="The rules that apply, as they stood."
                    ),
                ),
                (
                    "wanted_by",
                    models.DateTimeField(help_text="An outside agent's own deadline.", null=True),
                ),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "deadline",
                    models.DateTimeField(
                        default=datetime.datetime(9000, 1, 1, 0, 0, tzinfo=datetime.UTC),
                        help_text="`expires_at`, for sorting.",
                    ),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="Its next escalation, or its expiry.", null=True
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
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reviews",
                        to="approvals.agent",
                    ),
                ),
                ("groups", models.ManyToManyField(related_name="+", to="auth.group")),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", approvals.models.fields.AnyTextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="comments",
                        to="approvals.review",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "content",
                    approvals.models.fields.ExactJSONField(
                        help_text="An action's arguments, or a question's payload."
                    ),
                ),
                ("digest", models.CharField(db_index=True, max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="approvals.review",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision_number", models.PositiveIntegerField()),
                ("rule", models.CharField(blank=True, max_length=150)),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("approve", "Approve"),
                            ("edit", "Edit"),
                            ("reject", "Reject"),
                            ("respond", "Respond"),
                        ],
                        max_length=16,
                    ),
                ),
                ("value", approvals.models.fields.ExactJSONField()),
                ("message", approvals.models.fields.AnyTextField(blank=True)),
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
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="approvals.review",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="approvals.revision",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("thread_id", models.CharField(db_index=True, max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("succeeded", "Succeeded"),
                            ("rejected", "Rejected"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default=approvals.domain.states.RunStatus["QUEUED"],
                        max_length=16,
                    ),
                ),
                ("input", approvals.models.fields.ExactJSONField()),
                ("context", approvals.models.fields.ExactJSONField(default=dict)),
                ("config", approvals.models.fields.ExactJSONField(default=dict)),
                (
                    "state",
                    approvals.models.fields.ExactJSONField(
                        help_text="The graph's state when it last paused or ended."
                    ),
                ),
                (
                    "kept_outputs",
                    approvals.models.fields.ExactJSONField(
                        default=dict, help_text="See runtime/siblings.py."
                    ),
                ),
                ("error", approvals.models.fields.AnyTextField(blank=True)),
                (
                    "traceback",
                    approvals.models.fields.AnyTextField(blank=True, help_text="For admins only."),
                ),
                (
                    "attempt",
                    models.UUIDField(
                        help_text="The one attempt that may write to this run.", null=True
                    ),
                ),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("succeeded", "Succeeded"),
                            ("rejected", "Rejected"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        help_text="The status that the run takes once its started effects are over.",
                        max_length=16,
                    ),
                ),
                (
                    "family",
                    models.UUIDField(
                        help_text="Shared by a run and all that descend from it.", null=True
                    ),
                ),
                (
                    "forked_at",
                    models.CharField(
                        blank=True, help_text="The parent's checkpoint.", max_length=64
                    ),
                ),
                ("fork_edits", approvals.models.fields.ExactJSONField(default=dict)),
                (
                    "pruned",
                    models.BooleanField(
                        default=False, help_text="Its checkpoints have been deleted."
                    ),
                ),
                ("awaits_unpause", models.BooleanField(default=False)),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="approvals.agent",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="forks",
                        to="approvals.run",
                    ),
                ),
                (
                    "started_by_agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.agent",
                    ),
                ),
                (
                    "started_by_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="review",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reviews",
                to="approvals.run",
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="approvals.run",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Effect",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", approvals.models.fields.AnyTextField()),
                ("args", approvals.models.fields.ExactJSONField()),
                ("digest", models.CharField(max_length=64)),
                ("idempotency_key", models.UUIDField(unique=True)),
                ("repeatable", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("started", "Started"),
                            ("suspended", "Suspended"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=16,
                    ),
                ),
                ("starts", models.PositiveIntegerField(default=0)),
                (
                    "doubts",
                    models.PositiveIntegerField(
                        default=0, help_text="Unclear ends that nobody has explained."
                    ),
                ),
                ("result", approvals.models.fields.ExactJSONField()),
                (
                    "typed_result",
                    models.BinaryField(
                        help_text="The result as the graph gets it back.", null=True
                    ),
                ),
                ("error", approvals.models.fields.AnyTextField(blank=True)),
                (
                    "resolution",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("happened", "Happened"),
                            ("retry", "Retry"),
                            ("abandon", "Abandon"),
                        ],
                        max_length=16,
                    ),
                ),
                ("resolution_message", approvals.models.fields.AnyTextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "report_by",
                    models.DateTimeField(help_text="For an outside agent's claim.", null=True),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "resolved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="effect",
                        to="approvals.review",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="effects",
                        to="approvals.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        help_text="LangGraph's id for it. Later ones sort later.", max_length=64
                    ),
                ),
                ("number", models.IntegerField()),
                (
                    "next",
                    approvals.models.fields.ExactJSONField(
                        help_text="The nodes that run from here."
                    ),
                ),
                ("is_whole", models.BooleanField()),
                ("replaced", approvals.models.fields.ExactJSONField()),
                (
                    "extended",
                    approvals.models.fields.ExactJSONField(
                        help_text="What was added to the end of each list."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checkpoints",
                        to="approvals.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("task", approvals.models.fields.AnyTextField()),
                ("path", approvals.models.fields.AnyTextField()),
                (
                    "number",
                    models.IntegerField(help_text="Which round of its own graph or subgraph."),
                ),
                (
                    "checkpoint",
                    models.CharField(
                        blank=True, help_text="The one just before it.", max_length=64
                    ),
                ),
                ("try_number", models.PositiveIntegerField(default=1)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("succeeded", "Succeeded"),
                            ("rejected", "Rejected"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "seconds",
                    models.FloatField(
                        default=0, help_text="Spent working, not waiting for a person."
                    ),
                ),
                ("changes", approvals.models.fields.ExactJSONField(default=dict)),
                ("tokens_in", models.PositiveBigIntegerField(default=0)),
                ("tokens_out", models.PositiveBigIntegerField(default=0)),
                ("error", approvals.models.fields.AnyTextField(blank=True)),
                ("traceback", approvals.models.fields.AnyTextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="approvals.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StepCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=80)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("tool", "Tool"),
                            ("node", "Node"),
                            ("action", "Action"),
                            ("question", "Question"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", approvals.models.fields.AnyTextField()),
                (
                    "args",
                    approvals.models.fields.ExactJSONField(
                        help_text="Only the short ones, as last edited."
                    ),
                ),
                (
                    "fate",
                    models.CharField(
                        choices=[
                            ("ran", "Ran"),
                            ("edited", "Edited"),
                            ("rejected", "Rejected"),
                            ("dropped", "Dropped"),
                        ],
                        default=approvals.domain.states.Fate["RAN"],
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="calls",
                        to="approvals.agent",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="approvals.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="review",
            name="call",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reviews",
                to="approvals.stepcall",
            ),
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("name", models.CharField(blank=True, max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("used_at", models.DateTimeField(help_text="To the minute.", null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.agent",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Presence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("until", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.review",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("review", "user"), name="present_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Mention",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                (
                    "review",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mentions",
                        to="approvals.review",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["key", "id"], name="latest_mentions")],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "medium",
                    models.CharField(
                        choices=[("email", "Email"), ("chat", "Chat"), ("webhook", "Webhook")],
                        max_length=16,
                    ),
                ),
                (
                    "recipient",
                    models.CharField(
                        blank=True,
                        help_text="A user's or an endpoint's id, or a chat's name.",
                        max_length=200,
                    ),
                ),
                ("event", models.CharField(max_length=32)),
                (
                    "body",
                    approvals.models.fields.AnyTextField(
                        blank=True, help_text="A webhook's, which is the same on every try."
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default=approvals.domain.states.DeliveryStatus["QUEUED"],
                        max_length=16,
                    ),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("failures", models.PositiveIntegerField(default=0)),
                (
                    "log",
                    approvals.models.fields.ExactJSONField(
                        default=list, help_text="The time and the outcome of each try."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("tried_at", models.DateTimeField(null=True)),
                (
                    "review",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.review",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["status", "due_at"], name="due_deliveries"),
                    models.Index(
                        fields=["medium", "recipient", "tried_at"], name="deliveries_to_one"
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("status__in", ["queued", "succeeded", "failed", "cancelled"])
                        ),
                        name="delivery_status_is_known",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                fields=("review", "number"), name="revisions_are_numbered"
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["type", "user"], name="decisions_of_a_person"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.CheckConstraint(
                condition=models.Q(("type__in", ["approve", "edit", "reject", "respond"])),
                name="decision_type_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("type__in", ["approve", "edit"])),
                fields=("revision", "user"),
                name="one_vote_per_person",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("family", None), _negated=True),
                fields=["family"],
                name="run_families",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "queued",
                            "running",
                            "waiting",
                            "succeeded",
                            "rejected",
                            "failed",
                            "cancelled",
                        ],
                    )
                ),
                name="run_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ["queued", "running", "waiting"])),
                fields=("thread_id",),
                name="one_unfinished_run_per_thread",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("started_by_user", None), ("started_by_agent", None), _connector="XOR"
                ),
                name="run_has_one_starter",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(("status", "running"), ("attempt", None), _connector="XOR"),
                name="run_has_an_attempt_while_running",
            ),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["run", "status"], name="effects_of_a_run"),
        ),
        migrations.AddIndex(
            model_name="effect",
            index=models.Index(fields=["status", "report_by"], name="effects_by_status"),
        ),
        migrations.AddConstraint(
            model_name="effect",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status__in", ["started", "suspended", "succeeded", "failed", "unknown"])
                ),
                name="effect_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="checkpoint",
            constraint=models.UniqueConstraint(
                fields=("run", "key"), name="one_row_per_checkpoint"
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(fields=["run", "created_at"], name="steps_of_a_run"),
        ),
        migrations.AddIndex(
            model_name="stepcall",
            index=models.Index(fields=["agent", "name", "created_at"], name="calls_of_a_step"),
        ),
        migrations.AddConstraint(
            model_name="stepcall",
            constraint=models.UniqueConstraint(fields=("run", "key"), name="one_row_per_call"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["status", "created_at"], name="review_queue"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                condition=models.Q(("status", "pending")),
                fields=["created_at"],
                name="review_backlog",
            ),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["status", "due_at"], name="review_deadlines"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(
                condition=models.Q(("closed_at", None), _negated=True),
                fields=["closed_at"],
                name="review_history",
            ),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["status", "amount", "created_at"], name="review_amounts"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["status", "deadline", "created_at"], name="review_urgency"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["amount", "created_at"], name="review_all_amounts"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["deadline", "created_at"], name="review_all_urgency"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["agent", "created_at"], name="review_all_of_an_agent"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["agent", "status", "created_at"], name="review_of_an_agent"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        ["pending", "approved", "rejected", "answered", "expired", "withdrawn"],
                    )
                ),
                name="review_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(
                condition=models.Q(("superseded", False)),
                fields=("run", "key", "position"),
                name="one_review_per_call",
            ),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status", "pending"), ("closed_at__isnull", False), _connector="XOR"
                ),
                name="review_is_pending_or_closed",
            ),
        ),
        migrations.AddConstraint(
            model_name="token",
            constraint=models.CheckConstraint(
                condition=models.Q(("user", None), ("agent", None), _connector="XOR"),
                name="token_has_one_holder",
            ),
        ),
    ]
