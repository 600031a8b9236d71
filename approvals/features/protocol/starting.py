"""What a client's request for a run comes to: a new run, or decisions on one that waits."""

from collections.abc import Collection

from approvals.accounts.actors import refuse_auditor
from approvals.api.auth import ApiRequest
from approvals.domain.errors import Conflict, Invalid, NotFound
from approvals.features.protocol import resuming
from approvals.features.protocol.assistants import name_of
from approvals.features.protocol.bodies import NewRun, unsupported
from approvals.features.protocol.requests import linker
from approvals.features.protocol.states import States
from approvals.features.protocol.thread_queries import contains
from approvals.models import Run
from approvals.reviews.runs import services as runs
from approvals.reviews.runs import threads
from approvals.reviews.runs.queries import get_run
from sayso_client.shared.values import JsonObject, is_same


def start_or_resume(
    request: ApiRequest, body: NewRun, key: str, modes: Collection[str], *, is_new: bool
) -> Run:
    """`is_new` says that the client named no thread."""
    refuse_auditor(request.auth)
    name, config = name_of(body.assistant_id), _config(body, key)
    thread = None if is_new else _thread(request, body, key)
    _require_the_head(body, thread)
    run, link = thread and thread.run, linker(request)
    if body.command and body.command.resume is not None:
        if not run:
            raise Conflict("There is no run on this thread to resume.")
        _require_no_change(run, body, name, config)
        runs.ask_to_stream(run=run, modes=modes)
        resuming.resume_run(actor=request.auth, run=run, value=body.command.resume, link=link)
        return get_run(request.auth, run.id)
    if run and _is_entered_again(body, run):
        return run
    if run and run.is_unfinished:
        raise Conflict(
            f"This thread has an unfinished run, which takes no input: {run.id}. Wait for it, "
            f"cancel it, or decide with command.resume. See {link(run.get_absolute_url())}"
        )
    return runs.start_run(
        actor=request.auth,
        agent_name=name,
        graph_input=body.input,
        thread_id=key,
        context=body.context,
        config=config,
        stream_modes=modes,
    )


def _thread(request: ApiRequest, body: NewRun, key: str) -> States:
    try:
        return States(request.auth, key, linker(request))
    except NotFound:
        if body.if_not_exists != "create":
            raise
    threads.create_thread(actor=request.auth, key=key, metadata={}, may_exist=True)
    return States(request.auth, key, linker(request))


def _config(body: NewRun, key: str) -> JsonObject:
    config = {name: value for name, value in body.config.items() if value is not None}
    for section in ("configurable", "metadata"):
        if isinstance(given := config.get(section), dict):
            config[section] = {k: v for k, v in given.items() if not _is_bookkeeping(k, v, key)}
    if body.metadata and isinstance(own := config.get("metadata", {}), dict):
        config["metadata"] = own | body.metadata
    return config


def _is_bookkeeping(name: str, value: object, key: str) -> bool:
    """A `RemoteGraph` that is a node sends its outer graph's, which a run has anew."""
    is_the_outer_graphs = name.startswith(("langgraph_", "__pregel_", "checkpoint_ns"))
    return is_the_outer_graphs or (name, value) == ("thread_id", key)


def _is_entered_again(body: NewRun, run: Run) -> bool:
    """When its outer graph resumes, such a node repeats its input. That must not run twice."""
    given = body.config.get("configurable")
    is_resuming = isinstance(given, dict) and given.get("__pregel_resuming")
    return bool(is_resuming) and is_same(body.input, run.graph_input)


def _require_the_head(body: NewRun, thread: States | None) -> None:
    for named in filter(None, (body.checkpoint_id, body.checkpoint.checkpoint_id)):
        if not (thread and thread.head and thread.head.key == named):
            raise unsupported("going on from a checkpoint other than the thread's latest")


def _require_no_change(run: Run, body: NewRun, name: str, config: JsonObject) -> None:
    changes = {
        "input": body.input not in (None, {}),
        "assistant_id": name != run.agent.name,
        "config": not contains(run.config, {k: v for k, v in config.items() if v}),
        "context": not contains(run.context, body.context or {}),
    }
    for field in filter(changes.get, changes):
        raise Invalid.field(field, "A resume cannot change this, nor the run's metadata.")
