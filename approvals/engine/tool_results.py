"""Keeping the results of a `ToolNode`'s other calls while Sayso holds one of them.

The node runs again from its top, so gating one tool would otherwise repeat all the rest.
"""

from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

from approvals.domain.values import digest, jsonable
from approvals.engine import call_keys, storage
from approvals.engine.attempt import Attempt, current_attempt


def recall(call: Any) -> Any:
    attempt = current_attempt.get()
    kept = attempt and attempt.resume.kept_outputs and attempt.resume.kept_outputs.get(_key(call))
    return storage.thaw(b64decode(kept)) if kept else None


def keep(call: Any, output: Any) -> Any:
    if (attempt := current_attempt.get()) and call.get("id"):
        attempt.tool_outputs[call_keys.surroundings.get().task, _key(call)] = output
    return output


def worth_keeping(attempt: Attempt) -> dict[str, str]:
    kept = dict(attempt.resume.kept_outputs) if attempt.left_waiting else {}
    for (task, key), output in list(attempt.tool_outputs.items()):
        if any(place.task.startswith(task) for place in attempt.held):
            with suppress(TypeError):
                kept[key] = b64encode(storage.freeze(output)).decode()
    return kept


def _key(call: Any) -> str:
    return digest([call_keys.surroundings.get().task, jsonable(call)])
