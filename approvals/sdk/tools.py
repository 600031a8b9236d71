"""Irreversible tools."""

import dataclasses
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from typing import Any, get_args, get_type_hints

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command
from pydantic import BaseModel, ValidationError

from approvals.domain import annotations, summaries
from approvals.domain.values import JsonObject, dumps, jsonable
from approvals.sdk.host import Call, NotDone, Turn, aperform, perform
from approvals.sdk.step import Options, as_approved, marked
from approvals.sdk.tool_classes import is_marked, structured

Kwargs = dict[str, Any]


def arguments_schema(tool: BaseTool) -> JsonObject:
    """Describe the arguments that a model gives the tool, leaving out injected ones."""
    declared = tool.tool_call_schema
    if isinstance(declared, dict):
        return declared
    if not issubclass(declared, BaseModel):
        return dict(declared.schema())
    model = tool.get_input_schema()
    hints = annotations.hints_of(model)
    fields = declared.model_fields
    return {
        **annotations.object_schema({name: hints.get(name, Any) for name in fields}),
        "required": [name for name, field in fields.items() if field.is_required()],
        "additionalProperties": getattr(model, "model_config", {}).get("extra") == "allow",
    }


def guard_tool(original: BaseTool, options: Options) -> StructuredTool:
    """Give a copy of the tool whose function runs only once a person has approved the call."""
    tool = structured(original)
    step = _ToolStep(tool, options)
    return tool.model_copy(
        update={
            "func": tool.func and step.wrap(tool.func),
            "coroutine": tool.coroutine and step.awrap(tool.coroutine),
            "handle_tool_error": step.handle_error,
        }
    )


def _injected(tool: StructuredTool) -> set[str]:
    """Name the arguments that the graph supplies, and no model can."""
    hints = annotations.hints_of(tool.args_schema)
    with suppress(NameError, TypeError):
        hints |= get_type_hints(tool.func or tool.coroutine, include_extras=True)
    return {
        name
        for name, hint in hints.items()
        if RunnableConfig in (hint, *get_args(hint)) or is_marked(hint, InjectedToolArg)
    }


class _ToolStep:
    def __init__(self, tool: StructuredTool, options: Options) -> None:
        self.tool = tool
        self.options = options
        self.schema = arguments_schema(tool)
        self.fields = list(self.schema.get("properties", {}))
        self.injected = _injected(tool) - set(self.fields)
        options.check_fields(tool.name, self.fields)

    def wrap(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(func)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(self.fields, args, strict=False)) | kwargs
            return self.reply(perform(self.call(given), lambda t: func(**self.approved(given, t))))

        return marked(guarded, self.tool.name)

    def awrap(self, func: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        @wraps(func)
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            given = dict(zip(self.fields, args, strict=False)) | kwargs
            turn = await aperform(self.call(given), lambda t: func(**self.approved(given, t)))
            return self.reply(turn)

        return marked(guarded, self.tool.name)

    def call(self, given: Kwargs) -> Call:
        # Some tools take whatever the model sent, so more may be shown than the schema names.
        shown = (name for name in (*self.fields, *given) if name in given.keys() - self.injected)
        supplied = ToolRuntime | BaseCallbackManager
        args = jsonable({n: given[n] for n in shown if not isinstance(given[n], supplied)})
        options = dataclasses.asdict(self.options)
        return Call("tool", self.tool.name, args, self.schema, hears_rejection=True, **options)

    def approved(self, given: Kwargs, turn: Turn) -> Kwargs:
        """Swap in the reviewer's edits, after the tool's own validators have seen them."""
        if not (edited := turn.edited):
            return given
        kept = {name: value for name, value in given.items() if name not in edited}
        edits = {name: turn.args[name] for name in edited if name in turn.args}
        model = self.tool.args_schema
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            return kept | edits
        try:
            valid = model.model_validate(kept | edits, by_name=True)
        except ValidationError as error:
            raise NotDone(f"The edit is not valid: {error.errors()[0]['msg']}") from error
        return kept | as_approved(turn, {name: getattr(valid, name) for name in edited})

    def reply(self, turn: Turn) -> Any:
        if turn.refusal is not None:
            raise _Refused(refusal_notice(turn))
        if self.tool.response_format != "content_and_artifact":
            return with_edit_notice(turn, turn.result)
        paired = isinstance(turn.result, tuple | list) and len(turn.result) == 2
        content, artifact = turn.result if paired else (turn.result, None)
        return with_edit_notice(turn, content), artifact

    def handle_error(self, error: ToolException) -> Any:
        """Give the model an error result for a step that did not run; leave the rest as it was."""
        if isinstance(error, _Refused):
            return str(error)
        if isinstance(error, NotDone):
            return f"{self.tool.name} did nothing. {error}"
        handler = self.tool.handle_tool_error
        if not handler:
            raise error
        return handler(error) if callable(handler) else str(error if handler is True else handler)


class _Refused(ToolException):
    pass


def refusal_notice(turn: Turn) -> str:
    reason = f" Reason: {turn.refusal}" if turn.refusal else ""
    return f"This call to {turn.call.name} was rejected. Do not propose it again.{reason}"


def with_edit_notice(turn: Turn, result: Any) -> Any:
    """Tell the model what really ran: its own message still shows what it proposed."""
    if not turn.edited:
        return result
    if isinstance(result, Command):
        if not isinstance(result.update, dict) or "messages" not in result.update:
            return result
        messages = [
            with_edit_notice(turn, message) if isinstance(message, ToolMessage) else message
            for message in result.update["messages"]
        ]
        return dataclasses.replace(result, update={**result.update, "messages": messages})
    if isinstance(result, ToolMessage):
        return result.model_copy(update={"content": with_edit_notice(turn, result.content)})
    call = turn.call
    return (
        "A reviewer changed this call before it ran. "
        f"What ran: {summaries.summarize(call.name, call.summary, turn.args, call.schema)}\n"
        f"Arguments: {dumps(turn.args)}\n"
        f"Result: {result if isinstance(result, str) else dumps(jsonable(result))}"
    )
