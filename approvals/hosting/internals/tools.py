"""Tools, and the node that runs a model's calls of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, Protocol, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode, tool_node

from approvals.hosting.attempt import Halt, current_attempt
from approvals.hosting.internals.tasks import (
    scope_of,
    scoped,
)
from approvals.hosting.internals.unwinding import Unwinding, catchable
from approvals.sdk.tool_classes import ENTRANCES

ToolGate = Callable[[BaseTool, Any, str | None], AbstractContextManager[BaseTool]]

_GATED = "__sayso_gated__"


def model_arguments(tool: BaseTool, given: Any) -> dict[str, Any]:
    """Give what a tool was called with, less what LangGraph injected."""
    return tool._filter_injected_args(given) if isinstance(given, dict) else {"input": given}


def refuses_input(tool: BaseTool, given: Any, call_id: str | None) -> bool:
    """Whether these arguments fail the tool's validation, so that its body never started."""
    try:
        tool._parse_input(given, call_id)
    except ValueError:
        return True
    return False


def hook_tools(gate: ToolGate) -> None:
    """Every way of calling a tool ends here, inside any middleware."""
    real_run, real_arun = BaseTool.run, BaseTool.arun
    entering: ContextVar[BaseTool | None] = ContextVar("sayso_entering", default=None)

    @contextmanager
    def once(
        tool: BaseTool, given: Any, call_id: str | None, *, is_last: bool
    ) -> Iterator[BaseTool]:
        """One call may pass several ways in, and meets the gate at the first."""
        with nullcontext(tool) if entering.get() is tool else gate(tool, given, call_id) as chosen:
            token = entering.set(None if is_last else chosen)
            try:
                yield chosen
            finally:
                entering.reset(token)

    gated = partial(once, is_last=True)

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
    _hook_own_entrances(partial(once, is_last=False))


def _hook_own_entrances(gated: ToolGate) -> None:
    """A tool's class may override a way in, and then never come to `BaseTool.run`."""

    def entered(tool: BaseTool, args: Any, kwargs: Any) -> AbstractContextManager[BaseTool]:
        given = args[0] if args else kwargs.get("input", kwargs.get("tool_input"))
        if isinstance(given, dict) and given.get("type") == "tool_call":
            return gated(tool, given.get("args"), given.get("id"))
        return gated(tool, given, kwargs.get("tool_call_id"))

    def hooked(name: str, own: Callable[..., Any]) -> Callable[..., Any]:
        def method(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
            with entered(tool, args, kwargs) as chosen:
                call = partial(own, tool) if chosen is tool else getattr(chosen, name)
                return call(*args, **kwargs)

        async def amethod(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
            with entered(tool, args, kwargs) as chosen:
                call = partial(own, tool) if chosen is tool else getattr(chosen, name)
                return await call(*args, **kwargs)

        gate = wraps(own)(amethod if name.startswith("a") else method)
        vars(gate)[_GATED] = True
        return gate

    def hook(kind: Any) -> None:
        for name in ENTRANCES:
            own = getattr(kind, name)
            is_langchains = own.__module__.startswith(("langchain_core.", __name__))
            if not (is_langchains or hasattr(own, _GATED)):
                setattr(kind, name, hooked(name, own))
        for each in kind.__subclasses__():
            hook(each)

    hook(BaseTool)
    cast(Any, BaseTool).__pydantic_init_subclass__ = classmethod(lambda kind, **_: hook(kind))


class Dispatcher(Protocol):
    def expect(self, calls: Sequence[tuple[str, Any]]) -> None:
        """Take the calls that a node is about to make, each with its scope."""

    def dispatching(
        self, scope: str, call: Any, tools: Mapping[str, BaseTool], state: Any
    ) -> AbstractContextManager[Any]:
        """Give an object with the call's `earlier` output, if any, and `keep` for a new one."""


def hook_tool_nodes(dispatcher: Dispatcher) -> None:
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

    def dispatching(node: ToolNode, call: Any, runtime: Any) -> AbstractContextManager[Any]:
        scope = scope_of(runtime.config)
        return dispatcher.dispatching(scope, call, node.tools_by_name, runtime.state)

    def run(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        if not current_attempt.get():
            return run_one(node, call, input_type, runtime)
        try:
            with dispatching(node, call, runtime) as dispatch, catchable():
                return dispatch.keep(dispatch.earlier or run_one(node, call, input_type, runtime))
        except (GraphInterrupt, Halt) as signal:
            return signal

    async def arun(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        if not current_attempt.get():
            return await arun_one(node, call, input_type, runtime)
        try:
            with dispatching(node, call, runtime) as dispatch, catchable():
                output = dispatch.earlier or await arun_one(node, call, input_type, runtime)
                return dispatch.keep(output)
        except (GraphInterrupt, Halt) as signal:
            return signal

    def combined(node: ToolNode, outputs: list[Any], input_type: Any) -> Any:
        if halt := next((output for output in outputs if isinstance(output, Halt)), None):
            raise Unwinding(halt)
        if pauses := [output for output in outputs if isinstance(output, GraphInterrupt)]:
            raise Unwinding(GraphInterrupt([each for pause in pauses for each in pause.args[0]]))
        return combine(node, outputs, input_type)

    cast(Any, tool_node)._configs_for_tool_calls = scoped_configs
    target = cast(Any, ToolNode)
    target._run_one, target._arun_one, target._combine_tool_outputs = run, arun, combined
