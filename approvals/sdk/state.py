"""A node's input and output, whatever kind of state the graph has."""

import dataclasses
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.types import Command
from pydantic import BaseModel

from sayso_client.shared import annotations, schemas
from sayso_client.shared.annotations import Hints
from sayso_client.shared.values import JsonObject, fields_of, jsonable

Fields = dict[str, Any]

WHOLE_INPUT = "input"
"""The one argument of a node whose input has no fields, such as `Send("pay", 5)`."""


def state_fields(state: Any) -> Fields:
    fields = fields_of(state)
    return {WHOLE_INPUT: state} if fields is None else fields


def state_schema(state: Any, hints: Hints) -> JsonObject:
    """Describe the state by annotation or else by value. Fields with no value yet are optional."""
    args = jsonable(values := state_fields(state))
    conversations = [name for name in args if _is_conversation(values.get(name), hints.get(name))]
    unset = [name for name in hints if name not in args and not annotations.reducer_of(hints[name])]
    typed = {
        name: hints[name] for name in (*args, *unset) if name in hints and name not in conversations
    }
    schema = annotations.object_schema(typed)
    fields = schemas.properties(schemas.infer(args)) | schemas.properties(schema)
    fields |= {name: {annotations.MESSAGES: True, "readOnly": True} for name in conversations}
    return {**schema, "properties": fields, "required": list(args), "additionalProperties": False}


def _is_conversation(value: Any, hint: Any) -> bool:
    if isinstance(value, list) and any(isinstance(item, BaseMessage) for item in value):
        return True
    return annotations.holds_messages(hint)


def edited_state(state: Any, edits: Fields) -> Any:
    if not edits:
        return state
    if isinstance(state, BaseModel):
        return state.model_copy(update=edits)
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        return dataclasses.replace(state, **edits)
    return edits[WHOLE_INPUT] if fields_of(state) is None else {**state, **edits}


def is_send_worker() -> bool:
    """Whether the running node got its input from a `Send`, and not from the state."""
    path = (var_child_runnable_config.get() or {}).get("metadata", {}).get("langgraph_path")
    return bool(path and path[0] == "__pregel_push")


def with_updates(output: Any, updates: Fields, *, override: bool) -> Any:
    """Write `updates` beside a node's output. `override` says who wins where both write."""
    if not updates:
        return output
    commands = as_commands(output)
    own = [command for command in commands if command.graph is None]
    others = [command for command in commands if command.graph is not None]
    if override:
        own = [
            dataclasses.replace(c, update=[w for w in writes_of(c) if w[0] not in updates])
            for c in own
        ]
    written = {name for command in own for name, _ in writes_of(command)}
    extra = {name: value for name, value in updates.items() if name not in written}
    return [*own, Command(update=extra), *others]


def as_commands(output: Any) -> list[Command[Any]]:
    parts = output if isinstance(output, list | tuple) else [output]
    return [part if isinstance(part, Command) else Command(update=part) for part in parts]


def writes_of(command: Command[Any]) -> list[tuple[str, Any]]:
    fields = fields_of(command.update)
    return list((command.update or ()) if fields is None else fields.items())
