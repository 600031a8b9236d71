"""The two routes behind `threads.stream()`, which `@langchain/react` uses: commands and events."""

from typing import Any

from ninja import Router
from pydantic import Field

from approvals.api.auth import ApiRequest
from approvals.domain.errors import Conflict
from approvals.features.protocol import events
from approvals.features.protocol.bodies import Body, Checkpoint, Key, Listed, NewRun, unsupported
from approvals.features.protocol.requests import Client, validated
from approvals.features.protocol.sightings import require_on_the_page
from approvals.features.protocol.starting import RunRequest
from approvals.features.protocol.thread_queries import get_thread
from approvals.web import streams
from sayso_client.shared.values import JsonObject

router = Router()


class Command(Body):
    id: int
    method: str
    params: JsonObject = {}


class Answer(Body):
    interrupt_id: str = Field(pattern="^[0-9a-f]{32}$")
    response: Any = None
    namespace: Listed = []


class Answers(Body):
    responses: list[Answer] = Field(min_length=1, max_length=1000)
    config: JsonObject = {}
    metadata: JsonObject = {}


class Subscription(Body):
    channels: Listed
    namespaces: list[Listed] = []
    depth: int | None = None
    since: int | str | None = None
    """What the client has heard. It is sent the current state all the same."""


@router.post("/threads/{sayso_thread:thread_id}/commands")
def obey(request: ApiRequest, thread_id: Key, body: Command) -> JsonObject:
    client = Client.of(request)
    if body.method == "run.start":
        asked = _new_run(body.params)
    elif body.method == "input.respond":
        asked = _resume(client, thread_id, body.params)
    else:
        raise unsupported(f"the command {body.method[:50]!r}")
    run = RunRequest(client, asked, thread_id, events.MODES).carry_out(events.keep_what_comes_first)
    return {"type": "success", "id": body.id, "result": {"run_id": str(run.id)}}


@router.post("/threads/{sayso_thread:thread_id}/stream/events")
def follow(request: ApiRequest, thread_id: Key, body: Subscription) -> Any:
    with events.EventStream(request, thread_id, body.channels) as stream:
        stream.begin_with_the_state()
        return streams.respond(request, stream, {})


def _new_run(params: JsonObject) -> NewRun:
    given = {name: value for name, value in params.items() if not name.startswith("multitask")}
    asked = validated(NewRun, given | {"if_not_exists": "create"})
    configurable = asked.config.get("configurable")
    if isinstance(configurable, dict) and (at := configurable.pop("checkpoint_id", None)):
        asked.checkpoint = validated(Checkpoint, {"checkpoint_id": at})
    return asked


def _resume(client: Client, thread_id: str, params: JsonObject) -> NewRun:
    one = {name: params[name] for name in Answer.model_fields if name in params}
    rest = {name: value for name, value in params.items() if name not in one}
    said = validated(Answers, {"responses": [one], **rest})
    if (run := get_thread(client.actor, thread_id).run) is None:
        raise Conflict("There is no run on this thread to resume.")
    resume = {each.interrupt_id: each.response for each in said.responses}
    if client.is_a_page:
        require_on_the_page(client, run, resume)
    asked = {"assistant_id": run.agent.name, "config": said.config, "metadata": said.metadata}
    return validated(NewRun, asked | {"command": {"resume": resume}})
