"""Runs and their pauses, in the shapes that LangGraph's clients read."""

from collections.abc import Callable, Mapping, Sequence

from approvals.domain.states import EffectStatus, ReviewStatus, RunStatus
from approvals.features.protocol.bodies import require_among
from approvals.features.protocol.interrupts import (
    Interrupt,
    interrupts_of,
    is_their_turn,
    waiting_for,
)
from approvals.features.protocol.requests import Client
from approvals.models import Review, Run
from approvals.reviews.runs.lifecycle import effects_in
from sayso_client.dialects.langchain import PER_CALL
from sayso_client.shared.values import Json, JsonObject

RUN_STATUSES = {
    RunStatus.QUEUED: "pending",
    RunStatus.RUNNING: "running",
    RunStatus.WAITING: "interrupted",
    RunStatus.SUCCEEDED: "success",
    RunStatus.REJECTED: "error",
    RunStatus.FAILED: "error",
    RunStatus.CANCELLED: "interrupted",
}
THREAD_STATUSES: dict[str | None, str] = {
    None: "idle",
    RunStatus.QUEUED: "busy",
    RunStatus.RUNNING: "busy",
    RunStatus.WAITING: "interrupted",
    RunStatus.SUCCEEDED: "idle",
    RunStatus.REJECTED: "error",
    RunStatus.FAILED: "error",
    RunStatus.CANCELLED: "idle",
}


def selected(fields: Mapping[str, Json | Callable[[], Json]], select: Sequence[str]) -> JsonObject:
    """A field that is costly to read is given as a function."""
    require_among("select", list(select), fields)
    return {n: v() if callable(v) else v for n, v in fields.items() if not select or n in select}


def run_of(run: Run, select: Sequence[str] = ()) -> JsonObject:
    fields = {
        "run_id": str(run.id),
        "thread_id": run.thread_id,
        "assistant_id": str(run.agent.assistant_id),
        "created_at": run.created_at,
        "updated_at": run.ended_at or run.created_at,
        "status": RUN_STATUSES[RunStatus(run.status)],
        "metadata": run.config.get("metadata", {}),
        "multitask_strategy": "reject",
        "cancel_reason": "cancelled" if run.status == RunStatus.CANCELLED else None,
    }
    return selected(fields, select)


def error_of(run: Run) -> JsonObject | None:
    if run.status == RunStatus.REJECTED:
        refused = run.reviews.filter(status__in=[ReviewStatus.REJECTED, ReviewStatus.EXPIRED])
        last = refused.order_by("closed_at").last()
        words = f"A step was rejected, which ended the run. {(last and last.refusal) or ''}"
        return {"error": "Rejected", "message": words.strip()}
    return {"error": "Failed", "message": run.error} if run.status == RunStatus.FAILED else None


def pauses_of(run: Run | None, client: Client) -> dict[str, list[JsonObject]]:
    """Give the interrupts of a waiting run, by the task of its own graph: `node:id`."""
    if run is None or run.status != RunStatus.WAITING:
        return {}
    found: dict[str, list[JsonObject]] = {}
    for interrupt in interrupts_of(run):
        task = interrupt.reviews[0].pause.task.partition("|")[0]
        found.setdefault(task, []).append(_interrupt(interrupt, client))
    for effect in effects_in(run.id, EffectStatus.UNKNOWN):
        review = effect.review
        value = {"type": "unknown_outcome", "name": effect.name, "review_id": str(review.id)}
        value |= {"url": client.link(review.get_absolute_url())}
        task = review.pause.task.partition("|")[0]
        found.setdefault(task, []).append({"id": effect.id.hex, "value": value})
    held_back = {"type": "held_back", "url": client.link(run.get_absolute_url())}
    return found or {f"sayso:{run.id}": [{"id": run.id.hex, "value": held_back}]}


def flat(pauses: Mapping[str, list[JsonObject]]) -> list[JsonObject]:
    return [each for interrupts in pauses.values() for each in interrupts]


def with_interrupts(values: Json, interrupts: list[JsonObject]) -> Json:
    if not interrupts:
        return values
    return {**(values if isinstance(values, dict) else {}), "__interrupt__": interrupts}


def _interrupt(interrupt: Interrupt, client: Client) -> JsonObject:
    reviews = [
        {"review_id": str(each.id), "url": client.link(each.get_absolute_url())}
        for each in interrupt.reviews
    ]
    first = interrupt.reviews[0]
    held = {"type": "tool_approval", "name": first.name, "args": first.args, **reviews[0]}
    payload = interrupt.payload or {"value": held | {"description": first.title}}
    shown = {"id": interrupt.id, **payload, "reviews": reviews}
    value = shown["value"]
    if is_their_turn(client.actor, interrupt):
        if interrupt.dialect is PER_CALL:
            shown["value"] = value | _with_buttons(first, value)
        return shown
    shown["status"] = waiting_for(interrupt)
    if isinstance(value, dict) and (client.is_a_page or not interrupt.payload):
        without_buttons = {name: each for name, each in value.items() if name != "review_configs"}
        shown["value"] = {"status": shown["status"], **without_buttons}
    return shown


def _with_buttons(review: Review, value: JsonObject) -> JsonObject:
    """Chat pages draw buttons only for the batched dialect, which has these."""
    asked = {"name": review.name, "args": value["args"], "description": review.title}
    allowed = [each for each in ("approve", "edit", "reject") if each in review.allowed]
    return {
        "action_requests": [asked],
        "review_configs": [{"action_name": review.name, "allowed_decisions": allowed}],
    }
