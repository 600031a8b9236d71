"""Keeping the results of a `ToolNode`'s finished calls while another of them waits.

The node runs again from its top, so one tool's pause would otherwise repeat all the rest.
"""

from base64 import b64decode, b64encode
from typing import Any

from approvals.hosting import call_keys, storage
from approvals.hosting.attempt import Attempt
from sayso_client.shared.values import digest, jsonable


def key_for(attempt: Attempt, scope: str, call: Any) -> tuple[str, str]:
    """A model may give two calls one id, or none, so identical ones are numbered."""
    task = call_keys.node_context.get().task
    number = attempt.twins.get((task, scope), 0)
    return task, digest([task, jsonable(call), *[number] * bool(number)])


def recall(attempt: Attempt, key: tuple[str, str]) -> Any:
    kept = attempt.resume.kept_outputs.get(key[1])
    return storage.thaw(b64decode(kept)) if kept else None


def worth_keeping(attempt: Attempt) -> dict[str, str]:
    has_skipped = attempt.left_waiting or attempt.has_skipped_steps
    kept = dict(attempt.resume.kept_outputs) if has_skipped else {}
    waiting = {place.task for place in (*attempt.held, *(q.place for q in attempt.asked.values()))}
    for (task, key), output in list(attempt.tool_outputs.items()):
        if any(each.startswith(task) for each in waiting) and (frozen := storage.frozen(output)):
            kept[key] = b64encode(frozen).decode()
    return kept
