"""Who should hear of a change, worked out for every open page at once."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from importlib import import_module
from itertools import chain
from typing import Any

from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.db.models import F, Q
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.domain.states import Channel, EffectStatus, ReviewKind, ReviewStatus
from approvals.models import ChangeRequest, Decision, Participant, Review, Revision
from approvals.models.deputies import deputyships_at
from approvals.reviews.visibility import readers_of, reviews_under

_MOST_TWINS = 200


def signed_in(session_keys: Collection[str]) -> dict[str, Actor]:
    """Give who is behind each session, with their groups. One that has ended is left out."""
    sessions = _sessions(session_keys)
    ids = {session[SESSION_KEY] for session in sessions.values() if SESSION_KEY in session}
    active = people.active().filter(pk__in=ids)
    users = {str(user.pk): user for user in active.select_related("sayso_preferences")}
    admins = set(people.admins().filter(pk__in=ids).values_list("pk", flat=True))
    auditors = set(people.auditors().filter(pk__in=ids).values_list("pk", flat=True))
    groups: defaultdict[object, dict[int, str]] = defaultdict(dict)
    for user_id, group_id, name in active.values_list("pk", "groups", "groups__name"):
        groups[user_id] |= {group_id: name} if group_id and user_id not in auditors else {}
    actors = {}
    for key, session in sessions.items():
        user = users.get(session.get(SESSION_KEY, ""))
        if user is None or people.has_ended(session, user):
            continue
        if constant_time_compare(session.get(HASH_SESSION_KEY, ""), user.get_session_auth_hash()):
            actors[key] = Actor(Channel.WEB, user=user)
            roles = {"is_admin": user.pk in admins, "is_auditor": user.pk in auditors}
            vars(actors[key]).update(groups=groups[user.pk], **roles)
    return actors


def _sessions(keys: Collection[str]) -> dict[str, dict[str, Any]]:
    store = import_module(settings.SESSION_ENGINE).SessionStore
    if not hasattr(store, "get_model_class"):
        return {key: store(key).load() for key in keys if key}
    rows = store.get_model_class().objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    return {key: store().decode(data) for key, data in rows.values_list("pk", "session_data")}


def heard_by(actors: Mapping[str, Actor], topics: Collection[str]) -> dict[str, list[str]]:
    """Give the topics that each session may read."""
    readers = readers_of(topics)

    def heard(actor: Actor) -> list[str]:
        keys = {("user", actor.user and actor.user.pk), *(("group", pk) for pk in actor.groups)}
        return [topic for topic in topics if actor.reads_all or keys & readers[topic]]

    return {key: heard(actor) for key, actor in actors.items()}


def pending_twins(topics: Collection[str]) -> set[str]:
    """Give the topics of waiting reviews that ask for the same action, and so warn of these."""
    digests = reviews_under(topics).filter(kind=ReviewKind.ACTION).values("revisions__digest")
    twins = Revision.objects.filter(digest__in=digests).order_by("-id")[:_MOST_TWINS]
    # Asked for the pending ones, SQLite would go through all that are pending.
    rows = twins.values_list("review__run", "review", "review__status")
    return {str(run_id or pk) for run_id, pk, status in rows if status == ReviewStatus.PENDING}


def inbox_kinds(actors: Mapping[str, Actor]) -> dict[str, object]:
    """Give each session a value that it shares only with those for whom the same things wait."""
    votes = Decision.objects.filter(
        review__status=ReviewStatus.PENDING, revision_number=F("review__revision")
    )
    voters = {*chain(*votes.order_by().values_list("user", "on_behalf_of").distinct())}
    voters |= {*deputyships_at(timezone.now()).values_list("deputy", flat=True)}
    is_open = Q(review__closed_at=None) | Q(review__effect__status=EffectStatus.UNKNOWN)
    voters |= {*Participant.objects.filter(is_open).values_list("user", flat=True)}
    barring = Review.objects.filter(status=ReviewStatus.PENDING, barred__isnull=False)
    voters |= set(barring.values_list("barred", flat=True))
    proposed = ChangeRequest.objects.filter(review__status=ReviewStatus.PENDING)
    voters |= set(proposed.values_list("proposer", flat=True))
    return {
        key: (
            frozenset(actor.groups),
            actor.is_admin,
            actor.is_auditor,
            actor.user and actor.user.pk in voters and actor.user,
        )
        for key, actor in actors.items()
    }
