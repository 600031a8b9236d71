"""Taking a text out of all that was found to hold it. If this is cut short, do it again."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from django.db import OperationalError
from django.db.models import Model
from django.utils import timezone

from approvals import audit
from approvals.accounts.actors import Actor, require_authority
from approvals.audit import keys, verification
from approvals.audit.redactions import Redactions, record_erasure
from approvals.db import graph_tables, locks, pubsub
from approvals.db.transactions import publish, write_transaction
from approvals.domain.errors import Conflict
from approvals.domain.files import REFERENCE
from approvals.domain.search import words_of
from approvals.evidence import files
from approvals.features.erasure import limits, shared_arguments
from approvals.features.erasure.searching import Findings, Topic
from approvals.features.erasure.tables import changes_to
from approvals.models import AuditEvent, Effect, File, KnownValue, Mention, Review, Revision, Run
from approvals.models.audit import ERASURE, REWRITTEN, UNFINISHED_ERASURE
from approvals.reviews import opening as reviews
from approvals.reviews.runs import lifecycle
from sayso_client.shared.language import gettext as _
from sayso_client.shared.values import JsonObject, digest, jsonable


def erase(*, actor: Actor, found: Findings) -> int | None:
    """Give the number of the erasure's audit event, or None if there was nothing to erase."""
    require_authority(actor)
    if not found:
        _compact(actor)  # An earlier erasure may have got no further than this.
        return None
    keys.signing_key()
    _require_intact(found)
    threads = _close(found)
    if not found:  # All of it has been taken up again since it was listed.
        return None
    graph_tables.delete_threads(threads)
    for prefix, key in found.items:
        if found.needle.is_in(f"{prefix}\0{key}"):
            graph_tables.delete_item(prefix, key)
        else:
            graph_tables.change_item(prefix, key, found.needle.struck)
    for name in found.files:
        files.storage().delete(name)
    number = _redact(actor, found, threads)
    _compact(actor)
    return number


def _compact(actor: Actor) -> None:
    """It needs each file to itself, and room on the disk for a copy."""
    try:
        is_rewritten = graph_tables.compact()
    except sqlite3.OperationalError as error:
        # A second admin's request has committed, and hears no error. A full disk may refuse this
        # write too, which must not hide the words below.
        with suppress(OperationalError), write_transaction():
            audit.record(UNFINISHED_ERASURE, actor, error=str(error))
        words = _(
            "The text is gone from the records, but the database files could not be rewritten "
            "({error}), so they may still hold it. To finish, run: sayso erase TEXT --yes"
        )
        raise Conflict(words.format(error=error)) from error
    events = AuditEvent.objects.filter(action__in=[ERASURE, REWRITTEN])
    if is_rewritten and (last := events.last()) and last.action == ERASURE:
        with suppress(OperationalError), write_transaction():
            audit.record(REWRITTEN, actor)


def _require_intact(found: Findings) -> None:
    """The erasure signs each record's new digest, and so would vouch for an earlier forgery."""
    verification.last_signed(trusted := keys.trusted_keys())
    redactions = Redactions(trusted)
    is_intact = all(map(redactions.is_intact, _rows(found, AuditEvent)))
    if not (is_intact and all(map(redactions.is_intact_revision, _rows(found, Revision)))):
        raise Conflict(_("A record that holds this text was altered, so nothing was erased."))


def _close(found: Findings) -> set[str]:
    """Nothing may go on from what is about to change. Give the threads that are now closed."""
    threads: set[str] = set()
    resumed: set[Topic] = set()
    for topic in found.topics:
        run = Run.objects.filter(pk=topic).only("thread_id").first()
        if not (_close_thread(run.thread_id) if run else _close_posted(topic)):
            resumed.add(topic)
        elif run:
            threads.add(run.thread_id)
    found.leave(resumed)
    return threads


@write_transaction()
def _close_thread(thread_id: str) -> bool:
    locks.lock("thread", thread_id)
    is_finished = not limits.unfinished_runs().filter(thread_id=thread_id).exists()
    return is_finished and bool(Run.objects.filter(thread_id=thread_id).update(pruned=True))


@write_transaction()
def _close_posted(review_id: Topic) -> bool:
    lifecycle.lock_owner(run_id=None, review_id=review_id)
    is_finished = not limits.unfinished_posted().filter(pk=review_id).exists()
    return is_finished and bool(
        Review.objects.filter(pk=review_id).update(erased_at=timezone.now())
    )


@write_transaction()
def _redact(actor: Actor, found: Findings, threads: set[str]) -> int:
    locks.lock("erasure")
    shared_arguments.unshare(threads & shared_arguments.threads_holding(found.needle))
    for thread_id in filter(found.needle.is_in, threads):
        Run.objects.filter(thread_id=thread_id).update(thread_id=f"erased-{uuid4()}")
    events, revisions, records = [], [], []
    for row in _rows(found):
        if not (changes := changes_to(row, found.needle.and_its_ends)):
            continue
        vars(row).update(changes)
        if isinstance(row, AuditEvent):
            events.append(row)
        else:
            records.append(_save(row, changes))
            revisions += [row.pk] * isinstance(row, Revision)
    _reindex(found)
    _delete_files(found)
    counts = {"files": len(found.files), "threads": len(threads), "store_items": len(found.items)}
    number = record_erasure(actor, events, records, **counts)
    for pk in revisions:
        Revision.objects.filter(pk=pk).update(erased_by=number)
    publish(pubsub.ANYTHING)
    return number


def _rows(found: Findings, only: type[Model] | None = None) -> Iterable[Any]:
    for model, pk in found.rows:
        yield from model._default_manager.filter(pk=pk) if only in (None, model) else ()


def _save(row: Any, changes: dict[str, Any]) -> JsonObject:
    """Give what the erasure lists of it."""
    listed = {"table": row._meta.model_name, "id": str(row.pk)}
    if review_id := row.pk if isinstance(row, Review) else getattr(row, "review_id", None):
        Review.objects.filter(pk=review_id).update(erased_at=timezone.now())
    if isinstance(row, Revision):
        Mention.objects.filter(review=row.review_id).delete()
    if isinstance(row, KnownValue):
        row.delete()  # Its value is new again, which no rule takes for less of a risk.
        return listed | {"digest": None}
    row.save(update_fields=changes)
    signed_for = row.content if isinstance(row, Revision) else jsonable(changes)
    return listed | {"digest": digest(signed_for)}


def _reindex(found: Findings) -> None:
    """Search words are in no order, so the parts of a text that was split lie apart in them."""
    for revision in _rows(found, Revision):
        if (review := revision.review).revision == revision.number:
            reviews.index(review, revision.content)
            Review.objects.filter(pk=review.pk).update(words=review.words)
    for run in _rows(found, Run):
        run.index()
        run.save(update_fields=["words"])
    for effect in _rows(found, Effect):
        effect.words = words_of(effect.resolution_message, effect.result)
        effect.save(update_fields=["words"])


def _delete_files(found: Findings) -> None:
    """Their digests stay on their requests."""
    for name in found.files:
        File.objects.filter(pk=name).delete()
    for review in Review.objects.exclude(files=[]).only("files") if found.files else ():
        if any(each[REFERENCE] in found.files for each in review.files):
            Review.objects.filter(pk=review.pk).update(erased_at=timezone.now())
