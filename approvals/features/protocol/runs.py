"""The routes for runs. A run keeps its id through its pauses."""

from collections.abc import Collection
from typing import Any
from urllib.parse import quote, urlencode
from uuid import UUID

from django.http import HttpResponse, JsonResponse
from ninja import Router

from approvals.api.auth import ApiRequest
from approvals.domain.errors import NotFound
from approvals.domain.states import StreamMode
from approvals.features.protocol import bodies
from approvals.features.protocol.bodies import MODES, Key, NewRun, require_among
from approvals.features.protocol.requests import Client, query_of
from approvals.features.protocol.resources import RUN_STATUSES, run_of
from approvals.features.protocol.starting import RunRequest
from approvals.features.protocol.streams import RunStream, Wait
from approvals.features.protocol.thread_queries import get_thread
from approvals.features.protocol.threads import states_of
from approvals.models import Run
from approvals.reviews.runs import services as runs
from approvals.reviews.runs.queries import get_run, get_whole_run, visible_runs
from approvals.web import streams
from sayso_client.shared.values import JsonObject

router = Router()


def _create(request: ApiRequest, body: NewRun, thread_id: str | None) -> HttpResponse:
    run = RunRequest(Client.of(request), body, thread_id, body.modes).carry_out()
    return JsonResponse(run_of(run), headers={"Content-Location": _path(run)})


def _follow(request: ApiRequest, body: NewRun, thread_id: str | None, stream: RunStream) -> Any:
    with stream:
        asked = RunRequest(stream.client, body, thread_id, stream.modes)
        stream.is_a_remote_call = asked.outer_step is not None
        return _respond(request, stream, asked.carry_out(stream.listen_to))


@router.post("/runs")
def create_alone(request: ApiRequest, body: NewRun) -> HttpResponse:
    return _create(request, body, None)


@router.post("/runs/wait")
def wait_alone(request: ApiRequest, body: NewRun) -> Any:
    return _follow(request, body, None, Wait(request, "", ()))


@router.post("/runs/stream")
def stream_alone(request: ApiRequest, body: NewRun) -> Any:
    return _follow(request, body, None, RunStream(request, "", body.modes))


@router.post("/threads/{sayso_thread:thread_id}/runs")
def create(request: ApiRequest, thread_id: Key, body: NewRun) -> HttpResponse:
    return _create(request, body, thread_id)


@router.post("/threads/{sayso_thread:thread_id}/runs/wait")
def wait(request: ApiRequest, thread_id: Key, body: NewRun) -> Any:
    return _follow(request, body, thread_id, Wait(request, thread_id, ()))


@router.post("/threads/{sayso_thread:thread_id}/runs/stream")
def stream(request: ApiRequest, thread_id: Key, body: NewRun) -> Any:
    return _follow(request, body, thread_id, RunStream(request, thread_id, body.modes))


@router.get("/threads/{sayso_thread:thread_id}/runs")
def list_runs(request: ApiRequest, thread_id: Key) -> list[JsonObject]:
    query, thread = query_of(request, bodies.RunSearch), get_thread(request.auth, thread_id)
    statuses = [ours for ours, theirs in RUN_STATUSES.items() if query.status in (None, theirs)]
    found = visible_runs(request.auth).filter(thread_id=thread.row.key, status__in=statuses)
    listed = found.defer("input", "state").order_by("-created_at")[query.rows]
    return [run_of(run, query.select) for run in listed]


@router.get("/threads/{sayso_thread:thread_id}/runs/{uuid:run_id}")
def read(request: ApiRequest, thread_id: Key, run_id: UUID) -> JsonObject:
    return run_of(_on_thread(request, thread_id, run_id))


@router.get("/threads/{sayso_thread:thread_id}/runs/{uuid:run_id}/join")
def join(request: ApiRequest, thread_id: Key, run_id: UUID) -> Any:
    query_of(request, bodies.Body)
    with Wait(request, thread_id, ()) as stream:
        return _respond(request, stream, _on_thread(request, thread_id, run_id))


@router.get("/threads/{sayso_thread:thread_id}/runs/{uuid:run_id}/stream")
def join_stream(request: ApiRequest, thread_id: Key, run_id: UUID) -> Any:
    query = query_of(request, bodies.Join)
    require_among("stream_mode", query.stream_mode, MODES)
    seen = _on_thread(request, thread_id, run_id)
    with RunStream(request, thread_id, _modes(query, seen.stream_modes)) as stream:
        if not request.auth.is_auditor:
            runs.ask_to_stream(run=seen, modes=stream.modes)
        thread = states_of(request, thread_id)
        response = _respond(request, stream, run := get_run(request.auth, run_id))
        if request.headers.get("Last-Event-ID", "-1") not in ("", "-", "-1"):
            stream.say("gap", {"reason": "expired"})
        stream.say_values((run.is_busy and thread.values()) or None)
        return response


@router.get("/runs/{uuid:run_id}/stream")
def join_stream_alone(request: ApiRequest, run_id: UUID) -> Any:
    return join_stream(request, get_run(request.auth, run_id).thread_id, run_id)


@router.post("/threads/{sayso_thread:thread_id}/runs/{uuid:run_id}/cancel")
def cancel(request: ApiRequest, thread_id: Key, run_id: UUID) -> Any:
    query = query_of(request, bodies.Cancel)
    require_among("action", [query.action], ["interrupt"])
    runs.cancel_run(actor=request.auth, run_id=_on_thread(request, thread_id, run_id).id)
    if not query.wait:
        return HttpResponse(status=202)
    with Wait(request, thread_id, ()) as stream:
        return _respond(request, stream, get_run(request.auth, run_id))


def _modes(query: bodies.Join, stored: Collection[str]) -> set[str]:
    """By default, those that the run was started with."""
    modes = set(query.stream_mode or set(stored) & set(MODES) or [StreamMode.VALUES])
    is_nested = query.stream_subgraphs
    if is_nested or (is_nested is None and StreamMode.SUBGRAPHS in stored):
        modes.add(StreamMode.SUBGRAPHS)
    return modes


def _on_thread(request: ApiRequest, thread_id: str, run_id: UUID) -> Run:
    if (run := get_whole_run(request.auth, run_id)).thread_id != thread_id:
        raise NotFound("This thread has no such run.")
    return run


def _path(run: Run) -> str:
    """Clients take it to be below the URL that they were given."""
    return f"/threads/{quote(run.thread_id, safe='')}/runs/{run.id}"


def _respond(request: ApiRequest, stream: RunStream, run: Run) -> Any:
    stream.follow(run)
    modes = {"stream_mode": sorted(stream.modes - {StreamMode.SUBGRAPHS})}
    nested = {"stream_subgraphs": int(StreamMode.SUBGRAPHS in stream.modes)}
    again = f"stream?{urlencode({**modes, **nested}, doseq=True)}"
    location = f"{_path(run)}/{'join' if isinstance(stream, Wait) else again}"
    return streams.respond(request, stream, {"Location": location, "Content-Location": _path(run)})
