"""The routes for threads."""

from itertools import islice
from typing import Any

from ninja import Router

from approvals.api.auth import ApiRequest
from approvals.domain.states import StreamMode
from approvals.features.protocol import bodies
from approvals.features.protocol.bodies import Key, require_among, unsupported
from approvals.features.protocol.echoes import changed_fields
from approvals.features.protocol.requests import Client, query_of
from approvals.features.protocol.resources import THREAD_STATUSES
from approvals.features.protocol.states import States
from approvals.features.protocol.streams import ThreadStream
from approvals.features.protocol.thread_queries import get_thread, search_threads
from approvals.reviews.runs import threads
from approvals.web import streams
from sayso_client.shared.values import JsonObject

router = Router()


@router.post("/threads")
def create(request: ApiRequest, body: bodies.NewThread) -> JsonObject:
    key = threads.create_thread(
        actor=request.auth,
        key=body.thread_id,
        metadata=body.metadata,
        may_exist=body.if_exists == "do_nothing",
    )
    return states_of(request, key).thread()


@router.post("/threads/search")
def search(request: ApiRequest, body: bodies.ThreadSearch) -> list[JsonObject]:
    statuses = [ours for ours, theirs in THREAD_STATUSES.items() if theirs == body.status]
    order = "-" * (body.sort_order == "desc") + body.sort_by.replace("thread_id", "key")
    found = search_threads(
        request.auth, metadata=body.metadata, keys=body.ids, statuses=statuses or None, order=order
    )
    keys = list(islice(found, body.rows.start, body.rows.stop))
    return [states_of(request, key).thread(body.select) for key in keys]


@router.get("/threads/{sayso_thread:thread_id}")
def read(request: ApiRequest, thread_id: Key) -> JsonObject:
    query_of(request, bodies.Body)
    return states_of(request, thread_id).thread()


@router.get("/threads/{sayso_thread:thread_id}/state")
def read_state(request: ApiRequest, thread_id: Key) -> JsonObject:
    return states_of(request, thread_id).at(None, query_of(request, bodies.StateQuery).select)


@router.post("/threads/{sayso_thread:thread_id}/state")
def update_state(request: ApiRequest, thread_id: Key, body: bodies.StateUpdate) -> JsonObject:
    """CopilotKit writes a checkpoint's own values back to it, and then runs from there."""
    thread = states_of(request, thread_id)
    state = thread.at(body.checkpoint_id or body.checkpoint.checkpoint_id, ["values", "checkpoint"])
    schema = thread.run.agent.state_schema if thread.run else {}
    if changed := changed_fields(body.values, state["values"], schema):
        raise unsupported(
            f"state updates that change a value ({changed[0][:50]}), which could pass for an "
            "approval or a tool's result. Edit the request or the message, or have an admin fork"
        )
    if body.as_node not in ("", "__start__"):
        raise unsupported("as_node, which could skip a gate")
    return {"checkpoint": state["checkpoint"], "configurable": state["checkpoint"]}


@router.post("/threads/{sayso_thread:thread_id}/state/checkpoint")
def find_state(request: ApiRequest, thread_id: Key, body: bodies.StateQuery) -> JsonObject:
    return states_of(request, thread_id).at(body.checkpoint.checkpoint_id, body.select)


@router.get("/threads/{sayso_thread:thread_id}/state/{checkpoint_id}")
def read_earlier_state(request: ApiRequest, thread_id: Key, checkpoint_id: Key) -> JsonObject:
    select = query_of(request, bodies.StateQuery).select
    return states_of(request, thread_id).at(checkpoint_id, select)


@router.post("/threads/{sayso_thread:thread_id}/history")
def find_history(
    request: ApiRequest, thread_id: Key, body: bodies.HistoryQuery
) -> list[JsonObject]:
    return states_of(request, thread_id).history(
        limit=body.limit,
        select=body.select,
        at=body.checkpoint.checkpoint_id,
        before=body.before.checkpoint_id,
        step=body.metadata.step,
    )


@router.get("/threads/{sayso_thread:thread_id}/history")
def read_history(request: ApiRequest, thread_id: Key) -> list[JsonObject]:
    return find_history(request, thread_id, query_of(request, bodies.HistoryQuery))


@router.get("/threads/{sayso_thread:thread_id}/stream")
def follow(request: ApiRequest, thread_id: Key) -> Any:
    query = query_of(request, bodies.Follow)
    asked = ",".join([*query.stream_mode, *query.stream_modes]).split(",")
    require_among("stream_mode", asked, ["", "run_modes", "lifecycle"])
    modes = [] if set(asked) == {"lifecycle"} else [*bodies.MODES, StreamMode.SUBGRAPHS]
    stream = ThreadStream(request, get_thread(request.auth, thread_id), modes)
    stream.catch_up()
    location = request.get_full_path().rpartition("/langgraph/threads/")[2]
    return streams.respond(request, stream, {"Location": f"/threads/{location}"})


def states_of(request: ApiRequest, key: str) -> States:
    return States(Client.of(request), key)
