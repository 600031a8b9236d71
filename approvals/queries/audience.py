"""Who should hear of a change, worked out for every open page at once."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib import import_module

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY, get_user_model
from django.contrib.sessions.models import Session
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from approvals.domain.states import Channel, ReviewKind, ReviewStatus
from approvals.models import Decision, Review, Revision, Run
from approvals.queries.actors import Actor

_MOST_TWINS = 200


@dataclass
class _Readers:
    users: set[object] = field(default_factory=set)
    groups: set[int] = field(default_factory=set)


def signed_in(session_keys: Collection[str]) -> dict[str, Actor]:
    """Give who is behind each session, with their groups. One that has ended is left out."""
    decode = import_module(settings.SESSION_ENGINE).SessionStore().decode
    rows = Session.objects.filter(pk__in=session_keys, expire_date__gt=timezone.now())
    sessions = {key: decode(data) for key, data in rows.values_list("pk", "session_data")}
    ids = {session[SESSION_KEY] for session in sessions.values() if SESSION_KEY in session}
    active = get_user_model().objects.filter(pk__in=ids, is_active=True)
    users = {str(user.pk): user for user in active.select_related("sayso_preferences")}
    groups: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for user_id, group_id, name in active.values_list("pk", "groups", "groups__name"):
        groups[user_id] |= {group_id: name} if group_id else {}
    actors = {}
    for key, session in sessions.items():
        user = users.get(session.get(SESSION_KEY, ""))
        if user and constant_time_compare(
            session.get(HASH_SESSION_KEY), user.get_session_auth_hash()
        ):
            actors[key] = Actor(Channel.WEB, user=user)
            vars(actors[key])["groups"] = groups[user.pk]
    return actors


def heard_by(actors: Mapping[str, Actor], topics: Collection[str]) -> dict[str, list[str]]:
    """Give the topics that each session may read.

    This is `queries.runs.readable` turned round, and a test holds the two together.
    """
    readers = _readers_of(topics)
    return {
        key: [
            topic
            for topic, who in readers.items()
            if actor.is_admin or actor.standing[1] in who.users or actor.groups.keys() & who.groups
        ]
        for key, actor in actors.items()
    }


def pending_twins(topics: Collection[str]) -> set[str]:
    """Give the topics of waiting reviews that ask for the same action, and so warn of these."""
    digests = _reviews_of(topics).filter(kind=ReviewKind.ACTION).values("revisions__digest")
    twins = Revision.objects.filter(digest__in=digests).order_by("-id")[:_MOST_TWINS]
    # Asked for the pending ones, SQLite would go through all that are pending.
    rows = twins.values_list("review__run", "review", "review__status")
    return {str(run_id or pk) for run_id, pk, status in rows if status == ReviewStatus.PENDING}


def inbox_kinds(actors: Mapping[str, Actor]) -> dict[str, object]:
    """Give each session a value that it shares only with those for whom the same things wait."""
    votes = Decision.objects.filter(
        review__status=ReviewStatus.PENDING, revision_number=F("review__revision")
    )
    voters = set(votes.order_by().values_list("user", flat=True).distinct())
    return {
        key: (frozenset(actor.groups), actor.is_admin, actor.standing[1] in voters and actor.user)
        for key, actor in actors.items()
    }


def _readers_of(topics: Collection[str]) -> dict[str, _Readers]:
    readers = {topic: _Readers() for topic in topics}
    for run_id, user_id in Run.objects.filter(pk__in=topics).values_list("pk", "started_by_user"):
        readers[str(run_id)].users.add(user_id)
    reviews = _reviews_of(topics)
    for run_id, pk, group_id in reviews.exclude(groups=None).values_list("run", "pk", "groups"):
        readers[str(run_id or pk)].groups.add(group_id)
    edits = Decision.objects.filter(review__in=reviews.filter(revision__gt=1))
    for run_id, pk, user_id in edits.values_list("review__run", "review", "user"):
        readers[str(run_id or pk)].users.add(user_id)
    return readers


def _reviews_of(topics: Collection[str]) -> QuerySet[Review]:
    return Review.objects.filter(Q(run__in=topics) | Q(pk__in=topics, run=None))
