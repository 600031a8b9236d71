"""Who should hear of a change, worked out for every open page at once."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from importlib import import_module

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY, get_user_model
from django.contrib.sessions.models import Session
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from approvals.models import Decision, Review, Run


@dataclass
class _Readers:
    users: set[object] = field(default_factory=set)
    groups: set[int] = field(default_factory=set)


def heard_by(session_keys: Collection[str], topics: Collection[str]) -> dict[str, list[str]]:
    """Give the topics that each session may read. One that is no longer signed in is left out.

    This is `queries.runs.readable` turned round, and a test holds the two together.
    """
    decode = import_module(settings.SESSION_ENGINE).SessionStore().decode
    rows = Session.objects.filter(pk__in=session_keys, expire_date__gt=timezone.now())
    sessions = {key: decode(data) for key, data in rows.values_list("pk", "session_data")}
    ids = {session[SESSION_KEY] for session in sessions.values() if SESSION_KEY in session}
    active = get_user_model().objects.filter(pk__in=ids, is_active=True)
    users = {str(user.pk): user for user in active}
    groups = defaultdict(set)
    for user_id, group_id in active.values_list("pk", "groups"):
        groups[user_id].add(group_id)
    readers, heard = _readers_of(topics), {}
    for key, session in sessions.items():
        user = users.get(session.get(SESSION_KEY, ""))
        if user and constant_time_compare(
            session.get(HASH_SESSION_KEY), user.get_session_auth_hash()
        ):
            heard[key] = [
                topic
                for topic, who in readers.items()
                if user.is_superuser or user.pk in who.users or groups[user.pk] & who.groups
            ]
    return heard


def _readers_of(topics: Collection[str]) -> dict[str, _Readers]:
    readers = {topic: _Readers() for topic in topics}
    for run_id, user_id in Run.objects.filter(pk__in=topics).values_list("pk", "started_by_user"):
        readers[str(run_id)].users.add(user_id)
    reviews = Review.objects.filter(Q(run__in=topics) | Q(pk__in=topics, run=None))
    for run_id, pk, group_id in reviews.exclude(groups=None).values_list("run", "pk", "groups"):
        readers[str(run_id or pk)].groups.add(group_id)
    edits = Decision.objects.filter(review__in=reviews.filter(revision__gt=1))
    for run_id, pk, user_id in edits.values_list("review__run", "review", "user"):
        readers[str(run_id or pk)].users.add(user_id)
    return readers
