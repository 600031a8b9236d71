"""Working out what a tool will receive, when middleware asks about it with no schema."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool

from approvals.domain.fingerprints import fingerprint
from approvals.domain.states import ReviewKind
from approvals.hosting import internals
from approvals.hosting.step_requests import declared_by
from approvals.hosting.tool_schemas import schema_of
from approvals.sdk.step import options_of
from approvals.sdk.tool_arguments import ToolArguments
from approvals.sdk.tool_classes import structured
from sayso_client.dialects import Dialect, Request
from sayso_client.dialects.langchain import BATCHED, PER_CALL
from sayso_client.shared.values import digest, jsonable

logger = logging.getLogger(__name__)


def as_they_will_run(
    dialect: Dialect, requests: Sequence[Request], tools: Mapping[str, BaseTool], calls: list[Any]
) -> Iterator[Request]:
    """`calls` are the model's latest, which a batch names only by their arguments."""
    unclaimed = [(digest([call["name"], jsonable(call["args"])]), call) for call in calls]
    for request in requests:
        if request.kind != ReviewKind.ACTION:
            yield request
            continue
        wanted = digest([request.name, request.content])
        if match := next((each for each in unclaimed if each[0] == wanted), None):
            unclaimed.remove(match)
            request = replace(request, tool_call_id=request.tool_call_id or match[1]["id"] or "")
        is_for_a_tool = request.name in tools and (match or dialect in (BATCHED, PER_CALL))
        if is_for_a_tool:
            yield _foreseen(request, tools[request.name], has_own_schema=dialect is BATCHED)
        else:
            yield replace(request, written=request.content)


def _foreseen(request: Request, tool: BaseTool, *, has_own_schema: bool) -> Request:
    schema = schema_of(tool)
    request = replace(request, fingerprint=fingerprint(schema))
    if options := options_of(internals.function_of(tool)):
        request = replace(request, declared=declared_by(options))
    try:
        content = ToolArguments(structured(tool)).foreseen(request.content)
    except Exception:
        # The call is invalid, or a validator needs what only the running graph can inject.
        logger.debug("The values for %s could not be worked out in advance.", request.name)
        return request
    schema = (request.schema if has_own_schema else None) or schema
    return replace(request, content=content, written=request.content, schema=schema)
