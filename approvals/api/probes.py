"""What a load balancer and Prometheus ask."""

import hmac
from datetime import datetime

from django.contrib.auth.decorators import login_not_required
from django.db import Error, transaction
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from approvals.api.problems import problem
from approvals.conf import conf
from approvals.db.disk import has_room
from approvals.domain.states import DeliveryStatus, EffectStatus, ReviewStatus, RunStatus
from approvals.models import Delivery, Effect, Review, Run
from approvals.reviews.agents.queries import live_workers


def healthz(request: HttpRequest) -> HttpResponse:
    """A restart cures neither a full disk nor a missing worker, so those are left to `readyz`."""
    return _verdict(database=_count_workers() is not None)


def readyz(request: HttpRequest) -> HttpResponse:
    workers = _count_workers()
    is_reached = workers is not None
    return _verdict(database=is_reached, worker=bool(workers), disk=is_reached and has_room())


def metrics(request: HttpRequest) -> HttpResponse:
    if not conf.METRICS_TOKEN:
        return problem(404, "There are no metrics until SAYSO_METRICS_TOKEN is set.")
    given = request.headers.get("Authorization", "").encode()
    if not hmac.compare_digest(given, f"Bearer {conf.METRICS_TOKEN}".encode()):
        return problem(401, "Send SAYSO_METRICS_TOKEN as `Authorization: Bearer TOKEN`.")
    pending = Review.objects.filter(status=ReviewStatus.PENDING)
    reviews = pending.aggregate(count=Count("pk"), since=Min("created_at"))
    jobs = Run.objects.filter(status=RunStatus.QUEUED).aggregate(since=Min("due_at"))
    unknown = Effect.objects.filter(status=EffectStatus.UNKNOWN)
    failing = Delivery.objects.filter(status=DeliveryStatus.QUEUED, failures__gt=0)
    registry = CollectorRegistry()
    for name, meaning, value in [
        ("pending_reviews", "Reviews that wait for a person.", reviews["count"]),
        ("oldest_review_seconds", "How long the oldest has waited.", _age(reviews["since"])),
        ("job_lag_seconds", "How long a due job has waited for a worker.", _age(jobs["since"])),
        ("unknown_effects", "Effects whose outcome nobody knows.", unknown.count()),
        ("failing_deliveries", "Notices and webhooks that wait for a retry.", failing.count()),
        ("workers", "Workers that are alive.", live_workers().count()),
    ]:
        Gauge(f"sayso_{name}", meaning, registry=registry).set(value)
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


PROBES = {"/healthz": healthz, "/readyz": readyz, "/metrics": metrics}

urlpatterns = [
    path(
        route.removeprefix("/"),
        transaction.non_atomic_requests(login_not_required(never_cache(view))),
        name=view.__name__,
    )
    for route, view in PROBES.items()
]


def _count_workers() -> int | None:
    try:
        return live_workers().count()
    except Error:
        return None


def _verdict(**checks: bool) -> HttpResponse:
    is_well = all(checks.values())
    body = {"status": "ok" if is_well else "unavailable", **checks}
    return JsonResponse(body, status=200 if is_well else 503)


def _age(moment: datetime | None) -> float:
    return max((timezone.now() - moment).total_seconds(), 0) if moment else 0
