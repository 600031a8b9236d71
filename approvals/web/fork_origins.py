"""Where a fork began, and what was changed there."""

from dataclasses import dataclass

from approvals.domain.summaries import humanize
from approvals.models import Run
from approvals.reviews.runs.history import states_at
from approvals.web.facts import Fact, changes
from sayso_client.shared.values import Json, JsonObject


@dataclass(frozen=True)
class Origin:
    before: str
    state: JsonObject
    edits: list[Fact]


def origin_of(fork: Run) -> Origin:
    """The original may have been pruned, and then only the edits are known."""
    assert fork.parent is not None
    at = fork.parent.checkpoints.filter(key=fork.forked_at).first()
    was = states_at([at])[at.key] if at else {}
    edits = dict(fork.fork_edits)
    messages = edits.pop("messages") if isinstance(edits.get("messages"), list) else []
    rows = changes({n: was[n] for n in edits if n in was}, edits, fork.agent.state_schema)
    old = {call.get("id"): call.get("args") for call in _calls(was.get("messages"))}
    for call in _calls(messages):
        schema = fork.agent.tools.get(call.get("name"))
        rows += changes(old.get(call.get("id")) or {}, call.get("args") or {}, schema)
    state = was | edits
    if messages:
        replaced = {each.get("id") for each in messages if isinstance(each, dict)} - {None}
        state["messages"] = [
            *(m for m in was.get("messages", ()) if m.get("id") not in replaced),
            *messages,
        ]
    return Origin(", ".join(map(humanize, at.next)) if at else "", state, rows)


def _calls(messages: Json) -> list[JsonObject]:
    lists = (each.get("tool_calls") for each in messages or () if isinstance(each, dict))
    return [call for calls in lists if type(calls) is list for call in calls if type(call) is dict]
