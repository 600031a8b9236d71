"""What a chat page sends back of a thread's own state, which must not change that state."""

from approvals.domain.errors import Invalid
from approvals.domain.evidence import messages as reading
from sayso_client.shared import schemas
from sayso_client.shared.values import Json, JsonObject, is_same

_THE_PAGES_OWN = ("tools", "copilotkit", "ag-ui")
"""CopilotKit sends these anew with every input."""


def without_known_messages(given: Json, state: Json) -> Json:
    """A message with a known id replaces the stored one, and could rewrite what a tool said."""
    known, kept = {each["id"]: each for each in messages_with_ids(state)}, []
    if not (known and messages_with_ids(given)):
        return given
    for message in given["messages"]:
        stored = known.get(str(message.get("id"))) if isinstance(message, dict) else None
        was = reading.read([stored] if stored else [])
        if stored and was == reading.read([message]):
            continue
        if any(each["role"] in ("tool", "agent") for each in was):
            raise Invalid.field("input", "It rewrites what the agent or a tool has said.")
        kept.append(message)
    return {**given, "messages": kept}


def changed_fields(given: Json, state: Json, state_schema: JsonObject) -> list[str]:
    """Name the fields of the state that these values would change."""
    if not (isinstance(given, dict) and isinstance(state, dict)):
        return [] if given in (None, {}) else ["input"]
    fields, new = schemas.properties(state_schema), without_known_messages(given, state)
    return [
        name
        for name, value in new.items()
        if (name in fields or not fields) and name not in _THE_PAGES_OWN
        if (bool(value) if name == "messages" else not is_same(value, state.get(name)))
    ]


def messages_with_ids(values: Json) -> list[JsonObject]:
    listed = values.get("messages") if isinstance(values, dict) else None
    found = listed if isinstance(listed, list) else []
    return [each for each in found if isinstance(each, dict) and isinstance(each.get("id"), str)]
