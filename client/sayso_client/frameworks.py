"""An action as the tool of another framework, whose model must hear what was decided."""

import sys
import weakref
from dataclasses import dataclass, field

from sayso_client.asking import Asking, Terms
from sayso_client.errors import NotApproved, NotDone, Rejected, SentBack
from sayso_client.functions import Invocation
from sayso_client.notices import edit_notice, not_done_notice, rejection_notice, request_notice
from sayso_client.plans import Plan
from sayso_client.shared import secrets


def is_in_use() -> bool:
    """Whether this program has loaded either framework. Both take async tools."""
    return "pydantic_ai" in sys.modules or hasattr(sys.modules.get("agents"), "function_tool")


def refuse_if_uncancellable(name: str) -> None:
    """The OpenAI Agents SDK cannot stop a sync tool, which would act for a cancelled run."""
    current_span = getattr(sys.modules.get("agents"), "get_current_span", None)
    span = current_span and current_span()
    if span and span.span_data.type == "function":
        raise TypeError(
            f"{name} would go on waiting after its run was cancelled. Make it async, or make it "
            "the tool itself with needs_approval(tell_model=True)."
        )


@dataclass
class ModelTool:
    asking: Asking
    terms: Terms
    report_within: float | None
    _sent_back: dict[int, str] = field(default_factory=dict)
    """The last review that was sent back in each of the framework's runs."""

    def call(self, call: Invocation) -> Plan[object]:
        # In both frameworks, this is the one object that all the calls of a run share.
        name, run = call.action.name, getattr(call.context, "usage", None)
        terms = self.terms.copy()
        if revised := self._sent_back.get(id(run)):
            terms["revises"] = revised
        try:
            result = yield from self.asking.carry_out(call, terms, self.report_within, wait=None)
        except SentBack as request:
            if run is not None:
                self._sent_back[id(run)] = request.review_id
                weakref.finalize(run, self._sent_back.pop, id(run), None)
            return request_notice(name, request.reason)
        except Rejected as rejection:
            return rejection_notice(name, rejection.reason)
        except (NotApproved, NotDone) as error:
            return not_done_notice(name, error)
        if not call.edited:
            return result
        return edit_notice(call.title, secrets.masked(call.approved, call.schema), result)
