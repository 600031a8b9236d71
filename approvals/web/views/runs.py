"""The list of runs, and one run."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.queries.actors import Actor
from approvals.queries.paging import paginate
from approvals.queries.reviews import reviews_of
from approvals.queries.runs import get_run, may_control, visible_runs
from approvals.services import runs
from approvals.web.pages import page


@require_safe
@page
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    found = visible_runs(actor).defer("state")
    listed = paginate(found, order="-created_at", cursor=request.GET.get("cursor"))
    return render(request, "approvals/runs.html", {"page": listed})


@require_safe
@page
def run_page(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    run = get_run(actor, run_id)
    reviews = reviews_of(run).select_related("effect")
    context = {"run": run, "reviews": reviews, "may_control": may_control(actor, run)}
    return render(request, "approvals/run.html", context)


@require_POST
@page
def cancel(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    runs.cancel_run(actor=actor, run_id=run_id)
    return redirect("approvals:run", run_id)


@require_POST
@page
def retry(request: HttpRequest, actor: Actor, run_id: UUID) -> HttpResponse:
    runs.retry_run(actor=actor, run_id=run_id)
    return redirect("approvals:run", run_id)
