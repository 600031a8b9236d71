"""Fills an installation's tables directly, which would take an hour through the API."""

import json
import random
import sys
from datetime import timedelta

import django

django.setup()

from django.contrib.auth.models import Group, User  # noqa: E402
from django.db import connection, transaction  # noqa: E402
from django.test import Client  # noqa: E402
from django.test.utils import CaptureQueriesContext  # noqa: E402
from django.utils import timezone  # noqa: E402

from approvals.domain import previews, search  # noqa: E402
from approvals.evidence.duplicates import set_key  # noqa: E402
from approvals.models import Agent, Decision, Mention, Review, Revision, StepCall  # noqa: E402
from approvals.policy.verdicts import DEFAULT  # noqa: E402
from sayso_client.shared.values import digest  # noqa: E402
from tests.support.api import MONEY  # noqa: E402


def signed_in(name):
    user = User.objects.get_or_create(username=name)[0]
    user.groups.add(Group.objects.get(name="reviewers"))
    (client := Client(headers={"Host": "localhost"})).force_login(user)
    return client


def sessions(count):
    return [signed_in(f"viewer{n}").session.session_key for n in range(int(count))]


def admin_session():
    client = signed_in("admin")
    User.objects.filter(username="admin").update(is_superuser=True, is_staff=True)
    return client.session.session_key


@transaction.atomic
def reviews(count):
    """Five agents and a thousand payees. The newest tenth is pending.

    The last few share a payee, so that the last one's page lists as many others at any size.
    """
    count, rng, now = int(count), random.Random(1), timezone.now()
    agents = [Agent.objects.create(name=f"agent{n}") for n in range(5)]
    group, rita = Group.objects.get(name="reviewers"), User.objects.get(username="rita")
    for start in range(0, count, 1000):
        rows = {
            model: []
            for model in (StepCall, Review, Revision, Decision, Mention, Review.groups.through)
        }
        for n in range(start, min(start + 1000, count)):
            args = {
                "payee": f"Payee {0 if n >= count - 7 else rng.randrange(1000)}",
                "amount": rng.randrange(10**5),
                "currency": "EUR",
            }
            args["order_id"], at, is_pending = (
                n,
                now - timedelta(minutes=count - n),
                n >= 0.9 * count,
            )
            call = StepCall(agent=rng.choice(agents), kind="action", name="pay", args=args)
            review = Review(
                agent=call.agent,
                call=call,
                kind="action",
                name="pay",
                schema=MONEY,
                allowed=["approve", "edit", "reject"],
                requirements=[DEFAULT.written()],
                words=search.words_of("pay", args),
                amount=args["amount"] / 100,
                payment=previews.payment_in(args, MONEY).stored(),
                status="pending" if is_pending else "approved",
                created_at=at,
                closed_at=None if is_pending else at + timedelta(minutes=5),
            )
            set_key(review, args)
            revision = Revision(review=review, number=1, content=args, digest=digest(args))
            votes = [
                Decision(
                    review=review, revision=revision, revision_number=1, user=rita, type="approve"
                )
            ] * (not is_pending)
            mentions = [Mention(review=review, key=key) for key in search.mentions_in(args)]
            for row in (
                call,
                review,
                revision,
                *votes,
                *mentions,
                Review.groups.through(review=review, group=group),
            ):
                rows[type(row)].append(row)
        for model, batch in rows.items():
            model.objects.bulk_create(batch)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")  # As autovacuum would have by now.
    return str(review.pk)


def queries(*paths):
    client, counts = signed_in("rita"), []
    for path in paths:
        with CaptureQueriesContext(connection) as captured:
            client.get(path)
        counts.append(len(captured))
    return counts


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
