"""Irreversible tools."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.types import Command

from approvals.domain.summaries import summarize
from approvals.sdk.host import Call, StepOutcome, aperform, perform
from approvals.sdk.step import Options, marked
from approvals.sdk.tool_arguments import Kwargs, ToolArguments
from approvals.sdk.tool_classes import structured
from sayso_client.errors import NotDone
from sayso_client.notices import edit_notice, not_done_notice, rejection_notice, request_notice
from sayso_client.shared import secrets

as_written: ContextVar[tuple[object, Kwargs] | None] = ContextVar("sayso_written", default=None)
"""The function of the tool that is being called, and its arguments before they were validated."""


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


class _ToolStep:
    def __init__(self, tool: StructuredTool, options: Options) -> None:
        self.tool = tool
        self.options = options
        self.arguments = ToolArguments(tool)
        self.guarded: list[object] = []
        options.check_fields(tool.name, self.arguments.fields)

    def wrap(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(func)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            with self.telling_if_not_done():
                call = self.call(args, kwargs)
                return self.reply(perform(call, lambda outcome: func(**outcome.values)))

        self.guarded.append(guarded)
        return marked(guarded, self.tool.name, self.options)

    def awrap(self, func: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        @wraps(func)
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            with self.telling_if_not_done():
                call = self.call(args, kwargs)
                return self.reply(await aperform(call, lambda outcome: func(**outcome.values)))

        self.guarded.append(guarded)
        return marked(guarded, self.tool.name, self.options)

    @contextmanager
    def telling_if_not_done(self) -> Iterator[None]:
        try:
            yield
        except NotDone as error:
            raise _Refused(not_done_notice(self.tool.name, error)) from error

    def call(self, args: tuple[Any, ...], kwargs: Kwargs) -> Call:
        arguments = self.arguments
        passed = dict(zip(arguments.fields, args, strict=False)) | kwargs
        given = arguments.completed(passed)
        function, written = as_written.get() or (None, {})
        return Call(
            "tool",
            self.tool.name,
            arguments.as_json(given),
            arguments.schema,
            partial(arguments.bind, written if function in self.guarded else None, given),
            passed,
            hears_rejection=True,
            **dataclasses.asdict(self.options),
        )

    def reply(self, outcome: StepOutcome) -> Any:
        if outcome.refusal is not None:
            notice = request_notice if outcome.is_request else rejection_notice
            raise _Refused(notice(outcome.call.name, outcome.refusal))
        if self.tool.response_format != "content_and_artifact":
            return with_edit_notice(outcome, outcome.result)
        paired = isinstance(outcome.result, tuple | list) and len(outcome.result) == 2
        content, artifact = outcome.result if paired else (outcome.result, None)
        return with_edit_notice(outcome, content), artifact

    def handle_error(self, error: ToolException) -> Any:
        """Give the model an error result for a step that did not run; leave the rest as it was."""
        if isinstance(error, _Refused):
            return str(error)
        handler = self.tool.handle_tool_error
        if not handler:
            raise error
        return handler(error) if callable(handler) else str(error if handler is True else handler)


class _Refused(ToolException):
    pass


def with_edit_notice(outcome: StepOutcome, result: Any) -> Any:
    """Tell the model what really ran: its own message still shows what it proposed."""
    if not outcome.edited:
        return result
    if isinstance(result, Command):
        if not isinstance(result.update, dict) or "messages" not in result.update:
            return result
        messages = [
            with_edit_notice(outcome, message) if isinstance(message, ToolMessage) else message
            for message in result.update["messages"]
        ]
        return dataclasses.replace(result, update={**result.update, "messages": messages})
    if isinstance(result, ToolMessage):
        return result.model_copy(update={"content": with_edit_notice(outcome, result.content)})
    call = outcome.call
    shown = secrets.masked(outcome.args, call.schema)
    return edit_notice(summarize(call.name, call.summary, shown, call.schema), shown, result)
