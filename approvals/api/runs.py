"""The routes for runs."""

from functools import partial
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router, Status

from approvals import models
from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewFork, NewRun, Paging, Patience, RunSearch
from approvals.api.idempotency import Key, once
from approvals.api.long_polls import wait_while
from approvals.api.resources import Checkpoint, Listing, Run
from approvals.db.paging import paginate
from approvals.reviews.forks import services as forks
from approvals.reviews.queries import pending_with_details
from approvals.reviews.runs import services as runs
from approvals.reviews.runs.history import get_checkpoint, page_of_states
from approvals.reviews.runs.queries import get_run, get_whole_run, may_read_state, search_runs

router = Router(tags=["runs"], by_alias=True)


@router.get("/runs", response=Listing[Run])
def list_runs(request: ApiRequest, paging: Query[Paging], query: Query[RunSearch]) -> Listing[Run]:
    """Newest first. `q` searches each run's input, its id and its requests."""
    found = search_runs(request.auth, q=query.q, agent=query.agent, status=query.status or "")
    page = paginate(found, "-created_at", cursor=paging.cursor, limit=paging.limit)
    return Listing[Run](items=[_shown(request, run) for run in page.items], next=page.next)


@router.post("/runs", response={201: Run})
def start_run(request: ApiRequest, body: NewRun, key: Key = None) -> Status[Run]:
    create = partial(
        runs.start_run,
        actor=request.auth,
        agent_name=body.agent,
        graph_input=body.input,
        thread_id=body.thread_id,
        context=body.context,
        config=body.config,
        requester=body.requester or "",
    )
    run = once(request, key, body, create, get_run)
    return Status(201, _shown(request, run) if key else Run.of(run, []))


@router.get("/runs/{uuid:run_id}", response=Run)
def read_run(
    request: ApiRequest, response: HttpResponse, run_id: UUID, query: Query[Patience]
) -> Run:
    """With `wait`, holds while the run is queued or running."""
    run = wait_while(lambda run: run.is_busy, get_run, run_id, query.wait, request, response)
    return _shown(request, run)


@router.get("/runs/{uuid:run_id}/history", response=Listing[Checkpoint])
def read_history(request: ApiRequest, run_id: UUID, paging: Query[Paging]) -> Listing[Checkpoint]:
    """The run's checkpoints, newest first."""
    run = get_whole_run(request.auth, run_id)
    rows = run.checkpoints.order_by("-key").defer("replaced", "extended")
    if paging.cursor:
        rows = rows.filter(key__lt=get_checkpoint(run, paging.cursor).key)
    found = list(rows[: paging.limit + 1])
    items = [Checkpoint.of(row, state) for row, state in page_of_states(found[: paging.limit])]
    return Listing[Checkpoint](items=items, next=items[-1].id if len(found) > len(items) else None)


@router.post("/runs/{uuid:run_id}/fork", response={201: Run})
def fork_run(request: ApiRequest, run_id: UUID, body: NewFork, key: Key = None) -> Status[Run]:
    """Go on from a checkpoint as a new run, in which every irreversible step asks a person."""
    create = partial(
        forks.fork_run,
        actor=request.auth,
        run_id=run_id,
        checkpoint=body.checkpoint,
        values=body.values or {},
    )
    return Status(201, _shown(request, once(request, key, body, create, get_run)))


@router.post("/runs/{uuid:run_id}/cancel", response=Run)
def cancel_run(request: ApiRequest, run_id: UUID) -> Run:
    runs.cancel_run(actor=request.auth, run_id=run_id)
    return _shown(request, get_run(request.auth, run_id))


@router.post("/runs/{uuid:run_id}/retry", response=Run)
def retry_run(request: ApiRequest, run_id: UUID) -> Run:
    runs.retry_run(actor=request.auth, run_id=run_id)
    return _shown(request, get_run(request.auth, run_id))


def _shown(request: ApiRequest, run: models.Run) -> Run:
    shown = Run.of(run, pending_with_details(run.id) if run.is_unfinished else [])
    return shown if may_read_state(request.auth, run) else shown.model_copy(update={"output": None})
