"""Tools, and the retry wrapper that may be around one."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.retry import RunnableRetry
from langchain_core.tools import BaseTool, Tool
from langgraph._internal import _constants as keys
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode, tool_node

from approvals.engine.attempt import current_attempt
from approvals.engine.internals.tasks import (
    RetryCounter,
    scope_of,
    scoped,
    visit_of,
    with_scratchpad,
)


def model_arguments(tool: BaseTool, given: Any) -> dict[str, Any]:
    """Give what a tool was called with, less what LangGraph injected."""
    return tool._filter_injected_args(given) if isinstance(given, dict) else {"input": given}


def hook_tools(
    gated: Callable[[BaseTool, Any, str | None], AbstractContextManager[BaseTool]],
) -> None:
    """Every way of calling a tool ends here, inside any middleware."""
    real_run, real_arun = BaseTool.run, BaseTool.arun

    def input_for(chosen: BaseTool, tool: BaseTool, given: Any) -> Any:
        is_bare = chosen is not tool and type(tool) is Tool and not tool.args_schema
        return {"__arg1": given} if is_bare and isinstance(given, str) else given

    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with gated(tool, tool_input, kwargs.get("tool_call_id")) as chosen:
            return real_run(chosen, input_for(chosen, tool, tool_input), *args, **kwargs)

    async def arun(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        with gated(tool, tool_input, kwargs.get("tool_call_id")) as chosen:
            return await real_arun(chosen, input_for(chosen, tool, tool_input), *args, **kwargs)

    cast(Any, BaseTool).run, cast(Any, BaseTool).arun = run, arun


class Keeper(Protocol):
    def recall(self, call: Any) -> Any:
        """Give what this call returned before its node paused, or None."""

    def keep(self, call: Any, output: Any) -> Any: ...


class Dispatcher(Protocol):
    def expect(self, calls: Sequence[tuple[str, Any]]) -> None:
        """Take the calls that a node is about to make, each with its scope."""

    def dispatching(
        self, scope: str, call: Any, tools: Mapping[str, BaseTool], state: Any
    ) -> AbstractContextManager[None]: ...

    def without_secrets(self, output: Any) -> Any: ...


def hook_tool_nodes(keeper: Keeper, dispatcher: Dispatcher) -> None:
    """Give each call its own scope, and let all of them settle before the node pauses."""
    configs_for = tool_node._configs_for_tool_calls
    run_one, arun_one = ToolNode._run_one, ToolNode._arun_one
    combine = ToolNode._combine_tool_outputs

    def scoped_configs(config: RunnableConfig, calls: list[Any]) -> list[RunnableConfig]:
        configs = configs_for(config, calls)
        if not current_attempt.get() or "configurable" not in config:
            return configs
        configs = [scoped(each, f"call {index}", index) for index, each in enumerate(configs)]
        dispatcher.expect([*zip(map(scope_of, configs), calls, strict=True)])
        return configs

    def dispatching(node: ToolNode, call: Any, runtime: Any) -> AbstractContextManager[None]:
        if not current_attempt.get():
            return nullcontext()
        scope = scope_of(runtime.config)
        return dispatcher.dispatching(scope, call, node.tools_by_name, runtime.state)

    def settled(pause: GraphInterrupt) -> GraphInterrupt:
        if current_attempt.get():
            return pause
        raise pause

    def run(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        try:
            with dispatching(node, call, runtime):
                output = keeper.recall(call) or run_one(node, call, input_type, runtime)
                return keeper.keep(call, dispatcher.without_secrets(output))
        except GraphInterrupt as pause:
            return settled(pause)

    async def arun(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        try:
            with dispatching(node, call, runtime):
                output = keeper.recall(call) or await arun_one(node, call, input_type, runtime)
                return keeper.keep(call, dispatcher.without_secrets(output))
        except GraphInterrupt as pause:
            return settled(pause)

    def combined(node: ToolNode, outputs: list[Any], input_type: Any) -> Any:
        if pauses := [output for output in outputs if isinstance(output, GraphInterrupt)]:
            raise GraphInterrupt([each for pause in pauses for each in pause.args[0]])
        return combine(node, outputs, input_type)

    cast(Any, tool_node)._configs_for_tool_calls = scoped_configs
    target = cast(Any, ToolNode)
    target._run_one, target._arun_one, target._combine_tool_outputs = run, arun, combined


def hook_with_retry() -> None:
    """Make `.with_retry()` repeat a call as the same call, and not take a pause for an error."""
    options_of, config_for = (
        vars(RunnableRetry)["_kwargs_retrying"].fget,
        RunnableRetry._patch_config,
    )

    def options(runnable: RunnableRetry[Any, Any]) -> dict[str, Any]:
        given: dict[str, Any] = options_of(runnable)
        if not current_attempt.get():
            return given
        wanted = given.get("retry", lambda state: state.outcome.failed)

        def retry(state: Any) -> bool:
            return not isinstance(state.outcome.exception(), GraphBubbleUp) and wanted(state)

        return {**given, "retry": retry}

    def config(given: RunnableConfig, run_manager: Any, state: Any) -> RunnableConfig:
        made = config_for(given, run_manager, state)
        pad = made.get("configurable", {}).get(keys.CONFIG_KEY_SCRATCHPAD)
        if pad is None or not (attempt := current_attempt.get()):
            return made
        # Every try gets the subgraph numbers that the first one drew.
        drawn = vars(state).get("subgraphs") or iter(pad.subgraph_counter, None)
        state.subgraphs, numbers = itertools.tee(drawn)
        made = with_scratchpad(made, subgraph_counter=numbers.__next__)
        if state.attempt_number == 1:
            state.met = attempt.resume.calls.met(visit_of(pad))
        else:
            attempt.resume.calls.rewind(visit_of(pad), state.met)
            made = with_scratchpad(made, interrupt_counter=RetryCounter(visit_of(pad)))
            made["configurable"][keys.CONFIG_KEY_RESUMING] = True
        return made

    target = cast(Any, RunnableRetry)
    target._kwargs_retrying, target._patch_config = property(options), staticmethod(config)
