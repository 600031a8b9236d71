"""Giving any tool a function that can be guarded."""

from typing import Any, get_args

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, Tool

from approvals.domain.annotations import hints_of


def is_marked(hint: Any, marker: type) -> bool:
    """Whether `Annotated` metadata holds the marker, as a class or as an instance."""
    marks = (each if isinstance(each, type) else type(each) for each in get_args(hint)[1:])
    return any(issubclass(mark, marker) for mark in marks)


def structured(tool: BaseTool) -> StructuredTool:
    """Give the tool itself if all that it does is in its function, or else one that calls it."""
    methods = (getattr(type(tool), m) is getattr(StructuredTool, m) for m in ("_run", "_arun"))
    if isinstance(tool, StructuredTool) and all(methods):
        return tool
    # The old one-argument `Tool` takes its argument under any name.
    anything = {"type": "object", "properties": {"__arg1": {"type": "string"}}}
    schema = tool.args_schema or (anything if type(tool) is Tool else tool.get_input_schema())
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

    def func(**kwargs: Any) -> Any:
        return result(tool.invoke(request(kwargs)))

    async def coroutine(**kwargs: Any) -> Any:
        return result(await tool.ainvoke(request(kwargs)))

    vars(func)["wraps_tool"] = True
    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=schema,
        return_direct=tool.return_direct,
        response_format=tool.response_format,
        handle_validation_error=tool.handle_validation_error,
        func=func,
        coroutine=coroutine,
    )
