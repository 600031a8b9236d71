"""Kept SQL reads and writes what Django's own would."""

from datetime import datetime
from uuid import UUID

from django.db import models
from django.forms import model_to_dict
from django.utils import timezone

from approvals.models import Review, Revision
from approvals.models.prepared import prepared


def find(review_id: UUID, name: str, before: datetime, least: int, with_agent: bool):
    reviews = Review.objects.filter(
        pk=review_id, name=name, created_at__lt=before, revision__gte=least
    )
    return reviews.select_related("agent", "run").defer("words") if with_agent else reviews


def test_a_prepared_query_gives_the_rows_of_its_queryset(bot, django_assert_num_queries):
    first, second = bot.ask("it's %s", {"n": 2**70}), bot.ask("pay", {})
    quick = prepared(find)
    for review in (first, second):
        for with_agent in (False, True):
            given = (review["id"], review["name"], timezone.now(), 1, with_agent)
            (ours,), (djangos,) = quick(*given), find(*given)
            assert model_to_dict(ours) == model_to_dict(djangos)
    with django_assert_num_queries(0):
        assert (ours.agent.name, ours.run) == ("bot", None)
    assert quick(first["id"], "pay\0", timezone.now(), 1, False) == []


def test_a_quick_save_stores_what_django_s_would(bot):
    review, at = Review.objects.get(pk=bot.ask("pay", {})["id"]), timezone.now()
    rows = [Revision(review=review, number=n, content={"a": "\0é"}, created_at=at) for n in (2, 3)]
    rows[0].save(force_insert=True)
    models.Model.save(rows[1], force_insert=True)
    rows[0].digest, rows[0].number = "changed", 9
    rows[0].save(update_fields=["digest"])
    stored = Revision.objects.filter(pk__in=[row.pk for row in rows], created_at=at)
    assert list(stored.values_list("number", "digest", "content")) == [
        (2, "changed", {"a": "\0é"}),
        (3, "", {"a": "\0é"}),
    ]
