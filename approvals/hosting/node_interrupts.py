"""Turning the older `raise NodeInterrupt(…)` into a review of the node's input."""

from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt

from approvals.sdk.host import Call
from sayso_client.dialects import node_interrupt
from sayso_client.shared.values import changed_fields, dumps, jsonable

_NO_ID = Interrupt(None).id
"""`interrupt()` gives each pause an id. One that was raised by hand has this."""


def was_raised_by_hand(pause: GraphInterrupt) -> bool:
    is_the_old_kind = any(kind.__name__ == "NodeInterrupt" for kind in type(pause).__mro__)
    return is_the_old_kind or any(each.id == _NO_ID for each in pause.args[0])


def ask_for_edits(pause: GraphInterrupt, call: Call) -> dict[str, Any]:
    """Give the fields to change before the node runs again."""
    values = (jsonable(each.value) for each in pause.args[0])
    payload = {
        "type": node_interrupt.TYPE,
        "name": call.name,
        "args": call.args,
        "schema": call.schema,
        "message": "\n".join(each if isinstance(each, str) else dumps(each) for each in values),
    }
    approved = interrupt(payload)["args"]
    fields = call.schema["properties"]
    # Messages get new ids on every entry, which is no edit.
    edited = [
        n for n in changed_fields(call.args, approved) if not fields.get(n, {}).get("readOnly")
    ]
    return call.bind(call.args | {name: approved[name] for name in edited}, edited).values
