"""Invoking a graph once, on its agent's loop, and reading how it ended."""

import asyncio
import logging
from functools import partial
from typing import Any, cast

from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.runtime import RunControl
from langgraph.types import Command, GraphOutput

from approvals.conf import conf
from approvals.domain.run_inputs import is_reserved
from approvals.hosting import (
    database,
    failures,
    forking,
    gate,
    internals,
    model_calls,
    open_calls,
    questions,
    running_steps,
    tool_gate,
    tool_results,
)
from approvals.hosting.agents import FactoryRuntime, HostedAgent
from approvals.hosting.attempt import Attempt, Halt, current_attempt
from approvals.hosting.cut_offs import CutOffGuard
from approvals.hosting.describing import Graph
from approvals.hosting.host import RunHost
from approvals.hosting.storage import Saver, is_hosted
from approvals.hosting.streaming import Streamer
from approvals.hosting.task_gate import TaskGate
from approvals.hosting.trace import TokenCounter
from approvals.models import Run
from approvals.reviews.effects.queries import acted_before
from approvals.reviews.runs.attempts import Ending, Failed, Finished, Paused, Stopped
from approvals.sdk.host import current_host
from sayso_client.shared.values import Json, jsonable

logger = logging.getLogger(__name__)

# Written into the metadata of every checkpoint.
_RUN = "sayso_run"
_FIRST_STEP = "sayso_first_step"

internals.hook_interrupt(questions.ask)
internals.hook_graphs(gate.enter, gate.refuse_if_covered, is_hosted)
internals.hook_rounds(is_hosted, running_steps.must_finish)
internals.hook_runner(running_steps.RunningStep)
internals.hook_task_calls(TaskGate)
internals.hook_tools(tool_gate.gated)
internals.hook_tool_nodes(model_calls)
internals.hook_sync_middleware()
internals.hook_with_retry(running_steps.may_retry)
internals.hook_with_fallbacks(running_steps.may_retry)


async def invoke(
    agent: HostedAgent, run: Run, attempt: Attempt, control: RunControl, streamer: Streamer | None
) -> Ending:
    """Start the run or resume it. A first try and a recovery from a crash are the same call."""
    current_attempt.set(attempt)
    current_host.set(RunHost(attempt))
    try:
        runtime = FactoryRuntime(agent.storage.store, run.context)
        async with agent.graph(_config(run), runtime) as graph:
            output = await _invoke_either_way(agent, graph, run, attempt, control, streamer)
        if attempt.fault:
            return _faulted(attempt)
        if output.interrupts:
            return await database.off_the_loop(partial(_paused, attempt, output))
        return _finished(attempt, jsonable(output.value))
    except GraphDrained:
        return Stopped()
    except Halt:
        return _faulted(attempt) if attempt.fault else Stopped()
    except GraphRecursionError:
        return Failed(
            "The run reached its limit of steps: its own recursion_limit, or "
            f"{conf.MAX_STEPS} (SAYSO_MAX_STEPS)."
        )
    except (Exception, SystemExit) as error:
        logger.exception("Run %s of the agent %s failed.", run.id, run.agent.name)
        cause = attempt.fault or failures.describe_step_failure(error)
        return Failed(cause, attempt.failed_tasks, failures.traceback_of(error))


def _faulted(attempt: Attempt) -> Failed:
    if attempt.fault_traceback:
        logger.error("Run %s failed.\n%s", attempt.run_id, attempt.fault_traceback)
    return Failed(attempt.fault, traceback=attempt.fault_traceback)


async def _invoke_either_way(
    agent: HostedAgent,
    graph: Graph,
    run: Run,
    attempt: Attempt,
    control: RunControl,
    streamer: Streamer | None,
) -> Any:
    """Go async, as LangGraph's server does, unless the agent has sync-only middleware."""
    if run.parent and agent.storage.saver.latest(run.thread_id)[1].get(_RUN) != str(run.id):
        config = _config(run)
        config["metadata"] |= {_RUN: str(run.id)}
        await forking.begin(graph, cast(Saver, graph.checkpointer), run, attempt.resume, config)
    given = run.graph_input
    if run.is_follow_up and _has_yet_to_begin(agent, run):
        acted = await asyncio.to_thread(database.call, acted_before, run)
        given = await open_calls.with_results(graph, _config(run), given, acted)
    arguments = partial(_arguments, agent, graph, run, given, attempt, control)
    acall: Any = partial(streamer.ainvoke, graph) if streamer else graph.ainvoke
    call: Any = partial(streamer.invoke, graph) if streamer else graph.invoke
    if not agent.sync_only:
        try:
            if attempt.has_no_checkpoint:
                return await acall(**arguments())
            return await acall(**await database.off_the_loop(arguments))
        except internals.SyncOnly:  # It cannot be known sooner: a node may build its agent late.
            agent.sync_only = True
            attempt.failed_tasks.clear()
    attempt.is_sync = True
    return await asyncio.to_thread(lambda: call(**arguments()))


def _has_yet_to_begin(agent: HostedAgent, run: Run) -> bool:
    return agent.storage.saver.latest(run.thread_id)[1].get(_RUN) not in (None, str(run.id))


def _arguments(
    agent: HostedAgent, graph: Graph, run: Run, given: Any, attempt: Attempt, control: RunControl
) -> dict[str, Any]:
    latest = agent.storage.saver.latest
    checkpoint_id, metadata = (None, {}) if attempt.has_no_checkpoint else latest(run.thread_id)
    if metadata.get(forking.STOPS_FIRST):
        attempt.resume.stop_at = checkpoint_id
    begun = metadata.get(_RUN) == str(run.id)
    step = metadata.get("step", -1)
    first_step = metadata.get(_FIRST_STEP, step) if begun else step
    if (steps_left := conf.MAX_STEPS - (step - first_step)) < 1:
        raise GraphRecursionError
    config = _config(run)
    config["metadata"] |= {_RUN: str(run.id), _FIRST_STEP: first_step}
    own_limit = config.get("recursion_limit") or (graph.config or {}).get("recursion_limit")
    config["recursion_limit"] = min(steps_left, own_limit or steps_left)
    config["callbacks"] = [CutOffGuard(), TokenCounter()]
    answers = {internals.interrupt_id(key): value for key, value in attempt.resume.answers.items()}
    resume: Command[Any] | None = Command(resume=answers) if answers else None
    return {
        "input": resume if begun else given,
        "config": config,
        "context": run.context if run.context or graph.context_schema else None,
        # Any other mode can lose a checkpoint, which changes task ids and so repeats effects.
        "durability": "sync",
        "control": control,
        "version": "v2",
    }


def _config(run: Run) -> Any:
    """Give a fresh `RunnableConfig`. Older graphs read their context from `configurable`."""
    context = {key: value for key, value in run.context.items() if not is_reserved(key)}
    # As LangGraph's own server does. They become `runtime.server_info`.
    server = {"graph_id": run.agent.name, "assistant_id": str(run.agent.assistant_id)}
    configurable = {**server, **context, **run.config.get("configurable", {})}
    return {
        **run.config,
        "run_id": run.id,
        "metadata": dict(run.config.get("metadata", {})),
        "configurable": {**configurable, "thread_id": run.thread_id},
    }


def _paused(attempt: Attempt, output: GraphOutput[Any]) -> Paused:
    held = list(attempt.held)
    return Paused(
        state=jsonable(output.value),
        asked=questions.unanswered(attempt, output.interrupts),
        held=[place.key for place in held],
        held_tasks={place.task for place in held},
        kept_outputs=tool_results.worth_keeping(attempt),
        still_waiting={*attempt.left_waiting.values()},
        reruns=attempt.resume.released.reruns,
        caught=[attempt.keys[each] for each in attempt.caught],
    )


def _finished(attempt: Attempt, state: Json) -> Ending:
    if attempt.interrupts:
        return Failed("The agent caught the pause of a step that needs approval, and went on.")
    if error := failures.unreadable_tool_call(state):
        return Failed(error)
    return Finished(state)
