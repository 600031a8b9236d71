"""Listing what holds a text. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import BinaryField, Model, QuerySet, TextField
from django.db.models.functions import Cast

from approvals.accounts import people
from approvals.accounts.actors import Actor, require_admin
from approvals.audit.sealing import seal
from approvals.db import graph_tables
from approvals.domain.files import REFERENCE
from approvals.evidence import files
from approvals.features.erasure import limits, shared_arguments
from approvals.features.erasure.matching import Needle
from approvals.features.erasure.tables import TABLES, changes_to
from approvals.models import (
    Agent,
    AuditEvent,
    Endpoint,
    File,
    ListSegment,
    Review,
    Run,
    StoredRule,
    Token,
)
from approvals.models.audit import ERASURE
from approvals.models.shared_lists import ListKind
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import dumps

Topic = UUID
"""The id of a run, or of a review that has no run."""


@dataclass
class Findings:
    needle: Needle
    rows: dict[tuple[type[Model], Any], Topic | None] = field(default_factory=dict)
    files: dict[str, set[Topic]] = field(default_factory=dict)
    """By digest."""
    checkpoints: set[Topic] = field(default_factory=set)
    items: list[tuple[str, str]] = field(default_factory=list)
    """The namespace and key of each in the store."""
    unfinished: set[Topic] = field(default_factory=set)
    unsearchable: list[tuple[str, Review]] = field(default_factory=list)
    """The names of such files of the requests that hold the text."""
    other_unsearchable: int = 0
    not_ours_to_change: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.rows or self.files or self.checkpoints or self.items)

    @property
    def topics(self) -> set[Topic]:
        return {*filter(None, self.rows.values())}.union(self.checkpoints, *self.files.values())

    def counts(self) -> dict[str, int]:
        counted = Counter(_(TABLES[model].label) for model, _pk in self.rows)
        more = {
            _("files"): self.files,
            _("runs' checkpoints"): self.checkpoints,
            _("items in the store"): self.items,
        }
        return {**counted, **{label: len(found) for label, found in more.items() if found}}

    def leave(self, topics: set[Topic]) -> None:
        self.unfinished |= topics & self.topics
        self.rows = {row: topic for row, topic in self.rows.items() if topic not in topics}
        self.files = {key: owners for key, owners in self.files.items() if not owners & topics}
        self.checkpoints -= topics


def find(*, actor: Actor, text: str) -> Findings:
    require_admin(actor)
    seal()
    limits.require_specific(needle := Needle(text))
    found = Findings(needle, not_ours_to_change=[*_not_ours_to_change(needle)])
    only_cut: dict[tuple[type[Model], Any], Topic | None] = {}
    for model in TABLES:
        for pk, topic, is_whole in _rows_holding(model, needle):
            (found.rows if is_whole else only_cut)[model, pk] = topic
    threads = {thread for thread, saved in graph_tables.checkpoints() if needle.is_in(saved)}
    found.checkpoints = {
        pk for pk, its in Run.objects.values_list("pk", "thread_id") if its in threads
    }
    for prefix, key, value in graph_tables.items():
        if needle.struck([prefix, key, value]) != [prefix, key, value]:
            found.items.append((prefix, key))
    _search_files(found)
    topics = found.topics
    found.rows |= {row: topic for row, topic in only_cut.items() if topic in topics}
    unfinished = (limits.unfinished_runs(), limits.unfinished_posted())
    found.leave({pk for each in unfinished for pk in each.values_list("pk", flat=True)})
    return found


def _rows_holding(model: type[Model], needle: Needle) -> Iterator[tuple[Any, Topic | None, bool]]:
    """Stored text is searched first, since reading every row as JSON takes many times as long.

    Each row comes with whether it holds the whole text, and not only an end of it.
    """
    table, rows = TABLES[model], _erasable(model, needle)
    binary = {each.name for each in model._meta.fields if isinstance(each, BinaryField)}
    columns = [name if name in binary else Cast(name, TextField()) for name in table.names]
    suspects = []
    for pk, *stored in rows.values_list("pk", *columns).iterator(100):
        texts = (s if type(s) is str else bytes(s).decode(errors="replace") for s in stored if s)
        if any(map(needle.and_its_ends.may_be_in, texts)):
            suspects.append(pk)
    if model in shared_arguments.FIELDS:
        sharing = shared_arguments.rows_in(shared_arguments.threads_holding(needle), model)
        suspects = [*dict.fromkeys([*suspects, *sharing.values_list("pk", flat=True)])]
    for pk in suspects:
        row = rows.filter(pk=pk).first()
        if row and changes_to(row, needle.and_its_ends):
            _pk, *owners = rows.filter(pk=pk).values_list("pk", *table.owners)[0]
            yield pk, next(filter(None, owners), None), bool(changes_to(row, needle))


def _erasable(model: type[Model], needle: Needle) -> QuerySet[Any]:
    rows = model._default_manager.order_by()
    if model is AuditEvent and any(_accounts(needle)):  # The trail of who was given what stays.
        rows = rows.exclude(action__regex=r"^(user|token|deputy)\.")
    if model is ListSegment:
        return rows.exclude(kind=ListKind.REQUEST)
    return rows.exclude(action=ERASURE) if model is AuditEvent else rows


def _search_files(found: Findings) -> None:
    named: defaultdict[str, list[tuple[str, Review]]] = defaultdict(list)
    for review in Review.objects.exclude(files=[]).only("files", "run").iterator():
        for each in review.files:
            named[each[REFERENCE]].append((each["name"], review))
    unsearchable = []
    for file in File.objects.all():
        content = files.content_of(file)
        if (holds := None if content is None else found.needle.is_in_file(content)) is None:
            unsearchable.append(named[file.digest])
        elif holds:
            found.files[file.digest] = {review.topic for _name, review in named[file.digest]}
    topics = found.topics
    for uses in unsearchable:
        concerned = [(name, review) for name, review in uses if review.topic in topics]
        found.unsearchable += concerned[:1]
        found.other_unsearchable += not concerned


def _not_ours_to_change(needle: Needle) -> Iterator[str]:
    """Erasing these would change who may do what, or another program's own data."""
    kinds: list[tuple[str, QuerySet[Any]]] = [
        (_("the rule “{name}”"), StoredRule.objects.all()),
        (_("the agent {name}"), Agent.objects.all()),
        (_("the webhook {name}"), Endpoint.objects.all()),
        (_("the name of a token: {name}"), Token.objects.all()),
    ]
    for words, rows in kinds:
        for row in rows:
            said = [each for each in vars(row).values() if isinstance(each, str | dict | list)]
            if needle.struck(said) != said:
                yield words.format(name=getattr(row, "name", row))
    for name in _accounts(needle):
        yield _("the account {name}").format(name=name)


def _accounts(needle: Needle) -> list[str]:
    everyone = ([user.get_username(), people.email_of(user)] for user in people.everyone())
    return [names[0] for names in everyone if needle.is_in(dumps(names))]
