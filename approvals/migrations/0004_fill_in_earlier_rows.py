import re
from itertools import islice
from typing import Any

from django.conf import settings
from django.db import migrations
from django.db.models import Exists, F, OuterRef, Q

from approvals.domain import requesters, search
from approvals.domain.text import normal_form

_MOVED = [
    "at_gate",
    "batch_size",
    "built_on",
    "dialect",
    "held_output",
    "key",
    "position",
    "run_id",
    "superseded",
    "task",
    "used_by",
]
_OPENINGS = {
    "An approval stopped counting before this ran, so it is asked again": ("REOPENED", ""),
    "The question changed after it was answered, so the earlier answer was not used": (
        "QUESTION_CHANGED",
        "",
    ),
    "This step of the agent has already started this action once: ": ("STARTED_BEFORE", "title"),
    "This differs from what was approved earlier, which has not run: ": ("DIFFERS", "title"),
    "This run is a fork. The original has done nothing irreversible so far": ("FORK", ""),
    "This run is a fork. The original, or another fork, already did this: ": (
        "FORK_AFTER",
        "titles",
    ),
    "A fork of this run already did this: ": ("FORKED", "titles"),
}


def move_to_pauses(apps: Any, schema_editor: Any) -> None:
    alias, pause = schema_editor.connection.alias, apps.get_model("approvals", "Pause")
    reviews = apps.get_model("approvals", "Review").objects.using(alias).exclude(run=None)
    rows = reviews.values(*_MOVED, review_id=F("pk")).iterator(500)
    while batch := [pause(**row) for row in islice(rows, 500)]:
        pause.objects.using(alias).bulk_create(batch)
    # Say where each step was called, so that one which comes back changed is recognised.
    actions = pause.objects.using(alias).filter(review__kind="action")
    actions.filter(dialect="", held_output=None).update(slot=F("task"), origin=F("key"))
    actions.exclude(used_by="").update(origin=F("used_by"), delivered=True)


def code_notices(apps: Any, schema_editor: Any) -> None:
    reviews = apps.get_model("approvals", "Review").objects.using(schema_editor.connection.alias)
    noticed = reviews.exclude(notice="", family_notice="")
    for pk, own, of_forks in list(noticed.values_list("pk", "notice", "family_notice")):
        reviews.filter(pk=pk).update(notices=coded(own), fork_notices=coded(of_forks))


def coded(sentences: str) -> list[dict[str, str]]:
    _, *parts = re.split(f"({'|'.join(map(re.escape, _OPENINGS))})", sentences)
    found = []
    for opening, rest in zip(parts[::2], parts[1::2], strict=True):
        code, parameter = _OPENINGS[opening]
        quoted = {parameter: rest.rstrip(" ").removesuffix(".")} if parameter else {}
        found.append({"code": code, **quoted})
    return found


def index_reviews(apps: Any, schema_editor: Any) -> None:
    """Let search find older requests by their amounts, deciders, reasons and results."""
    alias = schema_editor.connection.alias
    reviews = apps.get_model("approvals", "Review").objects.using(alias)
    for review in reviews.prefetch_related("revisions", "decisions__user").iterator(500):
        contents = [each.content for each in review.revisions.all() if review.kind == "action"]
        amounts = [a for content in contents for a in search.amounts_in(content, review.schema)]
        said = [[_name(each.user) or each.rule, each.message] for each in review.decisions.all()]
        review.words = " ".join([review.words, *amounts])
        review.outcome_words = search.words_of("", said)
        review.save(update_fields=["words", "outcome_words"])
    for effect in apps.get_model("approvals", "Effect").objects.using(alias).iterator(500):
        effect.words = search.words_of(effect.resolution_message, effect.result)
        effect.save(update_fields=["words"])


def index_runs(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    runs = apps.get_model("approvals", "Run").objects.using(alias)
    for run in runs.select_related("agent", "started_by_user").defer("state").iterator(500):
        messages = run.input.get("messages") if isinstance(run.input, dict) else None
        about = f"{run.id} {run.thread_id} {run.agent.name} {_name(run.started_by_user)}"
        run.words = search.words_of(about, [run.input, messages])
        run.save(update_fields=["words"])
    is_undone = Q(status__in=["rejected", "expired"]) | Q(effect__status="failed")
    reviews = apps.get_model("approvals", "Review").objects.using(alias)
    undone = reviews.filter(is_undone, kind="action", superseded=False, run=OuterRef("pk"))
    runs.filter(Exists(undone)).update(left_undone=True)
    earlier = runs.filter(thread_id=OuterRef("thread_id"), created_at__lt=OuterRef("created_at"))
    runs.filter(Exists(earlier)).update(is_follow_up=True)


def bar_requesters(apps: Any, schema_editor: Any) -> None:
    """Note who may only reject each waiting request. The check itself does not rest on this."""
    alias = schema_editor.connection.alias
    people = list(apps.get_model(settings.AUTH_USER_MODEL)._base_manager.using(alias))
    for review in (
        apps.get_model("approvals", "Review").objects.using(alias).filter(status="pending")
    ):
        rules = review.requirements
        if all(rule.get("requester_may_approve", rule.get("approvals", 1) == 1) for rule in rules):
            continue
        names = set(requesters.names_in(review.requester))
        named = [
            p.pk
            for p in people
            if names & {normal_form(_name(p)), normal_form(getattr(p, "email", ""))}
        ]
        review.barred.set(filter(None, [review.run.started_by_user_id]) if review.run else named)


def _name(user: Any) -> str:
    return str(getattr(user, "username", ""))


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_pauses_and_outcomes")]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (move_to_pauses, code_notices, index_reviews, index_runs, bar_requesters)
    ]
