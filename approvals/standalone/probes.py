"""What a load balancer and Prometheus ask."""

import hmac
from collections.abc import Callable
from datetime import datetime

from django.conf import settings
from django.db import Error
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from approvals.api.problems import problem
from approvals.domain.states import DeliveryStatus, EffectStatus, ReviewStatus, RunStatus
from approvals.models import Delivery, Effect, Review, Run
from approvals.queries.agents import live_workers

View = Callable[[HttpRequest], HttpResponse]


def probe_middleware(get_response: View) -> View:
    """The first middleware, since probes come over plain HTTP and by any address of the machine."""
    return lambda request: PROBES.get(request.path_info, get_response)(request)


def healthz(request: HttpRequest) -> HttpResponse:
    """The server answers only once its agents are loaded, so this need check only the database."""
    return _verdict(database=_count_workers() is not None)


def readyz(request: HttpRequest) -> HttpResponse:
    workers = _count_workers()
    return _verdict(database=workers is not None, worker=bool(workers))


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.SAYSO_METRICS_TOKEN:
        return problem(404, "There are no metrics until SAYSO_METRICS_TOKEN is set.")
    given = request.headers.get("Authorization", "").encode()
    if not hmac.compare_digest(given, f"Bearer {settings.SAYSO_METRICS_TOKEN}".encode()):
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
