"""Kept SQL reads what Django's own would."""

import sys
from datetime import datetime
from inspect import isfunction
from typing import Annotated
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Model
from django.forms import model_to_dict
from django.utils import timezone
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool

from approvals.accounts.actors import OPERATOR
from approvals.db.prepared import _Statement, prepared, update_fields
from approvals.hosting.queues import sqlite
from approvals.models import Review, Run
from approvals.notifications.webhooks import add_endpoint
from approvals.reviews.runs import attempts, lifecycle
from approvals.sdk import Money
from tests.gate import parts
from tests.support.api import ok, only
from tests.support.waiting import eventually
from tests.web import world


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


def test_a_prepared_update_stores_what_save_does_and_only_in_its_row(bot):
    ours, djangos, other = (Review.objects.get(pk=bot.ask("pay", {})["id"]) for _ in range(3))
    values = {"name": "100%s\0", "metadata": {"n": 2**70}, "due_at": timezone.now(), "run": None}
    for row in (ours, djangos):
        for name, value in {**values, "summary": "Not named"}.items():
            setattr(row, name, value)
    stored = Review.objects.values(*values, "summary").get
    untouched = stored(pk=other.pk)
    update_fields(ours, (*values, "name"))
    djangos.save(update_fields=values)
    assert stored(pk=ours.pk) == stored(pk=djangos.pk) != untouched == stored(pk=other.pk)


def named_like(part: str):
    return Review.objects.filter(name__contains=part).exclude(name__startswith="%(p0)s")


def test_a_per_cent_sign_stays_text(bot):
    names = ["100% off", "100 off", "%(p0)s 100% off"]
    first, *_ = [bot.ask(name, {}) for name in names]
    assert [str(each.pk) for each in prepared(named_like)("0% o")] == [first["id"]]


def test_every_use_gives_what_the_orm_gives(
    host, api, api_as, admin_api, bot, signed_in, done, monkeypatch
):
    """Each is held to its own queryset, on the values and the rows of a busy installation."""
    rows_of, found, differing = _Statement.rows, set(), []

    def compared(statement, values):
        with transaction.atomic():
            before = [*map(contents, statement.build(*values))]
            ours = rows_of(statement, values)
            after = [*map(contents, statement.build(*values))]
        # On PostgreSQL, a worker may commit between two of the readings.
        given = [*map(contents, ours)]
        # Without an order, two plans for one query may give its rows in different ones.
        is_shuffled = len(given) == len(before) and all(row in given for row in before)
        if before == after != given and (statement.build(*values).ordered or not is_shuffled):
            differing.append(statement.build)
        found.update([statement.build] if ours else [])
        return ours

    monkeypatch.setattr(_Statement, "rows", compared)
    add_endpoint(actor=OPERATOR, url="https://example.invalid", events=[], agent=None)
    world.build(host, api, api_as("ana", groups=["finance"]), admin_api, bot, signed_in)
    late, silent = bot.ask("late", {}, expires_in=1), bot.ask("silent", {})
    ok(api.send_decision(silent, "approve"))
    claim = ok(bot.post(f"/reviews/{silent['id']}/claim", json={"report_within": 1}), 201)
    eventually(lambda: bot.review(late)["status"] == "expired")
    eventually(lambda: ok(bot.get(f"/effects/{claim['id']}"))["status"] == "unknown")
    ok(api.get(f"/reviews/{late['id']}"))
    host(payer=deployed("EUR"))
    run = api.start("payer", parts.calling({"amount": 1}))
    host.redeliver(run)
    api.settled(run["id"])
    host(payer=deployed("GBP"))
    eventually(lambda: len(ok(api.get(f"/reviews?run={run['id']}"))["items"]) == 2)
    api.decide(only(api.settled(run["id"])))
    # These find a row only in a race, or on one of the databases.
    host.stop()
    waiting = Review.objects.filter(status="pending").exclude(run=None).first()
    Run.objects.filter(pk=waiting.run_id).update(status="running", attempt=(token := uuid4()))
    attempts.is_current(waiting.run_id, token)
    Run.objects.filter(pk=waiting.run_id).update(
        status="queued", attempt=None, due_at=timezone.now()
    )
    sqlite._due(timezone.now(), frozenset())
    with transaction.atomic():
        lifecycle._posted(waiting.pk)
    modules = [m for name, m in list(sys.modules.items()) if name.startswith("approvals.")]
    uses = {
        each.__wrapped__
        for module in modules
        for each in vars(module).values()
        if isfunction(each)
        and each.__code__.co_qualname.startswith(("prepared.", "prepared_first."))
    }
    assert (differing, uses - found, len(uses) > 25) == ([], set(), True)


def contents(row):
    if not isinstance(row, Model):
        return row
    fields = {name: value for name, value in vars(row).items() if name != "_state"}
    joined = {
        name: contents(other)
        for name, other in row._state.fields_cache.items()
        if other and name != "review"
    }
    return fields, joined


def deployed(currency):
    @tool
    def transfer(amount: Annotated[int, Money(currency)]) -> str:
        """Move money."""
        return "moved"

    return parts.agent(transfer, HumanInTheLoopMiddleware({"transfer": True}))
