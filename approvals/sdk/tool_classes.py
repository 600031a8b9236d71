"""Giving any tool a function that can be guarded."""

import inspect
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

from langchain_core.callbacks import AsyncCallbackManagerForToolRun, CallbackManagerForToolRun
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool

from sayso_client.shared.annotations import hints_of

ENTRANCES = ("invoke", "ainvoke", "run", "arun")
_ON_THE_WAY_IN = (*ENTRANCES, "_parse_input", "_to_args_and_kwargs")


def is_marked(hint: Any, marker: type) -> bool:
    """Whether `Annotated` metadata holds the marker, as a class or as an instance."""
    marks = (each if isinstance(each, type) else type(each) for each in get_args(hint)[1:])
    return any(issubclass(mark, marker) for mark in marks)


def structured(tool: BaseTool) -> StructuredTool:
    """Give the tool itself if all that it does is in its function, or else one that calls it."""
    methods = ("_run", "_arun", *ENTRANCES)
    if isinstance(tool, StructuredTool) and _inherits(tool, StructuredTool, *methods):
        return tool
    # The old one-argument `Tool` takes its argument under any name.
    anything = {"type": "object", "properties": {"__arg1": {"type": "string"}}}
    schema = tool.args_schema or (anything if type(tool) is Tool else tool.get_input_schema())
    is_plain = any(
        _inherits(tool, base, *_ON_THE_WAY_IN) for base in (BaseTool, StructuredTool, Tool)
    )
    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=schema,
        return_direct=tool.return_direct,
        response_format=tool.response_format,
        handle_validation_error=tool.handle_validation_error,
        handle_tool_error=tool.handle_tool_error,
        **(_into_its_body(tool) if is_plain else _through_invoke(tool, schema)),
    )


def _inherits(tool: BaseTool, base: type, *methods: str) -> bool:
    return all(getattr(type(tool), name) is getattr(base, name) for name in methods)


def _into_its_body(tool: BaseTool) -> dict[str, Any]:
    """Going in by `invoke` would validate the approved values again, and might alter them."""

    def call(method: Callable[..., Any], kwargs: dict[str, Any], manager: Any) -> Any:
        described = tool._run if method.__func__ is BaseTool._arun else method  # type: ignore[attr-defined]
        config = ensure_config()
        supplied = {n: config for n, hint in _hints(described).items() if hint is RunnableConfig}
        if "run_manager" in inspect.signature(described).parameters:
            supplied["run_manager"] = _run_manager(manager, config)
        if isinstance(tool, Tool):
            return method(*kwargs.values(), **supplied)
        return method(**kwargs, **supplied)

    def func(**kwargs: Any) -> Any:
        return call(tool._run, kwargs, CallbackManagerForToolRun)

    async def coroutine(**kwargs: Any) -> Any:
        return await call(tool._arun, kwargs, AsyncCallbackManagerForToolRun)

    return {"func": func, "coroutine": coroutine}


def _hints(method: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(method)
    except NameError:
        return {}


def _run_manager(kind: Any, config: RunnableConfig) -> Any:
    """Give the manager of the tool's run, from the child that its config holds."""
    child: Any = config.get("callbacks")
    if getattr(child, "parent_run_id", None) is None:
        return kind.get_noop_manager()
    handlers = {"handlers": child.handlers, "inheritable_handlers": child.inheritable_handlers}
    return kind(run_id=child.parent_run_id, **handlers)


def _through_invoke(tool: BaseTool, schema: Any) -> dict[str, Any]:
    """For a class that does work of its own on the way in."""
    ids = [name for name, hint in hints_of(schema).items() if is_marked(hint, InjectedToolCallId)]
    paired = tool.response_format == "content_and_artifact"

    def request(kwargs: dict[str, Any]) -> dict[str, Any]:
        # A tool gets its call's id, and hands over its artifact, only with a whole tool call.
        call_id = kwargs[ids[0]] if ids else ""
        whole = {"type": "tool_call", "id": call_id, "name": tool.name, "args": kwargs}
        return whole if paired or ids else kwargs

    def result(output: Any) -> Any:
        if not paired:
            return output
        is_message = isinstance(output, ToolMessage)
        return (output.content, output.artifact) if is_message else (output, None)

    def unvalidating() -> BaseTool:
        return tool.model_copy(update={"args_schema": {"type": "object", "properties": {}}})

    def func(**kwargs: Any) -> Any:
        return result(unvalidating().invoke(request(kwargs)))

    async def coroutine(**kwargs: Any) -> Any:
        return result(await unvalidating().ainvoke(request(kwargs)))

    vars(func)["wraps_tool"] = True
    return {"func": func, "coroutine": coroutine}
