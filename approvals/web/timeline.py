"""A run's steps, for its timeline and for the picture of the path that it took."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from django.db.models import Q

from approvals.domain.states import EffectStatus, ReviewKind, ReviewStatus, RunStatus
from approvals.models import Review, Run, Step
from approvals.web import statuses
from approvals.web.conversations import turns_of
from approvals.web.facts import Fact, facts, state_facts
from approvals.web.tool_results import in_state
from sayso_client.shared.values import JsonObject

# Of a node's workers or rounds, the one that most needs attention speaks for it.
_BY_URGENCY = ["succeeded", "cancelled", "rejected", "failed", "waiting", "running"]


@dataclass
class Entry:
    step: Step
    status: str
    turns: list[Fact]
    rows: list[Fact]
    reviews: list[Review] = field(default_factory=list)


def entries(run: Run, steps: Sequence[Step], reviews: Sequence[Review]) -> list[Entry]:
    """Give each step what it said and changed, and the reviews that it opened."""
    outer = {step.task.rpartition("|")[0] for step in steps}
    found = []
    for step in steps:
        # A subgraph hands back all that its own steps wrote.
        written = {} if step.task in outer else dict(step.changes)
        said = written.get("messages")
        turns = turns_of([said] if isinstance(said, dict) else said, run.agent)
        if turns:
            del written["messages"]
        rows = facts(in_state(written), run.agent.state_schema) if written else []
        found.append(Entry(step, _shown(run, step.status), turns, rows))
    latest_try = {entry.step.task: entry for entry in found}
    for review in reviews:
        task = review.pause.task
        while task and task not in latest_try:
            task = task.rpartition("|")[0]
        if task:
            latest_try[task].reviews.append(review)
    for entry in found:
        if entry.status == RunStatus.SUCCEEDED:
            entry.status = _by_its_actions(entry.reviews) or entry.status
    return found


def _by_its_actions(reviews: Sequence[Review]) -> str:
    """A node that has dealt with a refusal has succeeded, but its action has not."""
    styles = {statuses.of_review(each)[0] for each in reviews if not each.is_question}
    if not styles or styles & {"succeeded", "approved", "answered", "waiting"}:
        return ""
    return RunStatus.REJECTED if styles & {"rejected", "expired"} else "withdrawn"


def result_of(run: Run, latest_steps: Sequence[Step]) -> list[Fact]:
    """Give the final state with what was written last first, as outcomes come after plans."""
    order = list(dict.fromkeys(name for step in latest_steps for name in step.changes))
    rows = state_facts(in_state(run.state), run.agent.state_schema)
    return sorted(rows, key=lambda row: order.index(row.name) if row.name in order else len(order))


def path_taken(run: Run) -> JsonObject:
    """Give each visited node's status and count, and the edges between them that were followed."""
    tasks: defaultdict[str, dict[str, str]] = defaultdict(dict)
    rounds: defaultdict[str, set[tuple[str, int]]] = defaultdict(set)
    is_undone = Q(status__in=[ReviewStatus.REJECTED, ReviewStatus.EXPIRED])
    is_undone |= Q(effect__status=EffectStatus.FAILED)
    refused = run.reviews.filter(is_undone, kind=ReviewKind.ACTION, pause__superseded=False)
    refused_tasks = set(refused.values_list("pause__task", flat=True))
    for task, path, number, status in run.steps.order_by("created_at").values_list(
        "task", "path", "number", "status"
    ):
        is_refused = status == RunStatus.SUCCEEDED and task in refused_tasks
        tasks[path][task] = RunStatus.REJECTED if is_refused else _shown(run, status)
        rounds[path].add((task.rpartition("|")[0], number))
    nodes = {
        path: {"status": max(seen.values(), key=_BY_URGENCY.index), "count": len(seen)}
        for path, seen in tasks.items()
    }
    every_round = set().union(*rounds.values())

    def follows(source: str, target: str) -> bool:
        # An edge into or out of a subgraph is between the nodes that hold its ends.
        shared = _levels_shared(source, target) + 1
        before, after = ("/".join(path.split("/")[:shared]) for path in (source, target))
        if before.endswith("__start__"):
            is_first = any((level, n - 1) not in every_round for level, n in rounds[after])
            return is_first and target in nodes and run.parent_id is None
        if after.endswith("__end__"):
            is_last = any((level, n + 1) not in every_round for level, n in rounds[before])
            holder = nodes.get(after.rpartition("/")[0], {"status": run.status})
            return is_last and holder["status"] == RunStatus.SUCCEEDED
        were_run = all(end in nodes or end.endswith("__") for end in (source, target))
        return were_run and any((level, n + 1) in rounds[after] for level, n in rounds[before])

    edges = [edge[:2] for edge in run.agent.picture.get("edges", []) if follows(*edge[:2])]
    return {"nodes": nodes, "edges": edges}


def _levels_shared(one: str, other: str) -> int:
    pairs = zip(one.split("/")[:-1], other.split("/")[:-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _shown(run: Run, status: str) -> str:
    """A step that was under way when its run ended was stopped with it."""
    if run.is_unfinished or status not in (RunStatus.RUNNING, RunStatus.WAITING):
        return status
    is_refused = (run.status, status) == (RunStatus.REJECTED, RunStatus.WAITING)
    return RunStatus.REJECTED if is_refused else RunStatus.CANCELLED
