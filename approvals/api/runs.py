"""The routes for runs."""

from uuid import UUID

from asgiref.sync import sync_to_async
from ninja import Header, Query, Router, Status

from approvals.api.auth import ApiRequest
from approvals.api.bodies import NewRun, Patience
from approvals.api.resources import Run
from approvals.api.waiting import wait_while
from approvals.domain.states import BUSY, ReviewStatus
from approvals.queries.actors import Actor
from approvals.queries.reviews import reviews_of
from approvals.queries.runs import get_run, visible_runs
from approvals.services import request_keys, runs

router = Router(tags=["runs"])


@router.post("/runs", response={201: Run})
def start_run(
    request: ApiRequest,
    body: NewRun,
    key: str | None = Header(None, alias="Idempotency-Key"),  # type: ignore[type-arg]
) -> Status[Run]:
    def create() -> UUID:
        return runs.start_run(
            actor=request.auth,
            agent_name=body.agent,
            graph_input=body.input,
            thread_id=body.thread_id,
            context=body.context,
            config=body.config,
        ).id

    sent = [request.path, body.model_dump()]
    run_id = request_keys.once(actor=request.auth, key=key, request=sent, create=create)
    return Status(201, _run(request.auth, run_id))


@router.get("/runs/{uuid:run_id}", response=Run)
async def read_run(request: ApiRequest, run_id: UUID, query: Query[Patience]) -> Run:
    """With `wait`, holds while the run is queued or running."""

    def is_busy() -> bool:
        return visible_runs(request.auth).filter(pk=run_id, status__in=BUSY).exists()

    if query.wait:
        await wait_while(is_busy, topic=run_id, seconds=query.wait)
    return await sync_to_async(_run)(request.auth, run_id)


@router.post("/runs/{uuid:run_id}/cancel", response=Run)
def cancel_run(request: ApiRequest, run_id: UUID) -> Run:
    runs.cancel_run(actor=request.auth, run_id=run_id)
    return _run(request.auth, run_id)


@router.post("/runs/{uuid:run_id}/retry", response=Run)
def retry_run(request: ApiRequest, run_id: UUID) -> Run:
    runs.retry_run(actor=request.auth, run_id=run_id)
    return _run(request.auth, run_id)


def _run(actor: Actor, run_id: UUID) -> Run:
    run = get_run(actor, run_id)
    pending = reviews_of(run).filter(status=ReviewStatus.PENDING) if run.is_unfinished else []
    return Run.of(run, list(pending))
