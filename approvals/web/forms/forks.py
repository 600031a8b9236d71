"""The state at a checkpoint as a form, and what was changed in it as a fork's edits."""

from typing import Any

from approvals.domain.errors import Invalid, Problem
from approvals.models import Agent
from approvals.web.forms.schema import SchemaForm
from sayso_client.shared import schemas, validation
from sayso_client.shared.values import JsonObject, changed_fields


class ForkForm(SchemaForm):
    """Has the plain fields, and the arguments of each tool call that an agent is about to make."""

    def __init__(self, data: Any, *, agent: Agent, state: JsonObject) -> None:
        declared = schemas.properties(schemas.outline(agent.state_schema))
        fields = {n: f for n, f in declared.items() if n in state and not f.get("readOnly")}
        value = {name: state[name] for name in fields}
        match state:
            case {"messages": [*_, {"type": "ai", "tool_calls": list()} as last]}:
                self._message = last
            case _:
                self._message = {"tool_calls": []}
        self._calls: dict[str, JsonObject] = {}
        for number, call in enumerate(self._message["tool_calls"], 1):
            name = f"{call['name']} {number}" if call["name"] in fields else call["name"]
            self._calls[name], value[name] = call, call["args"]
            fields[name] = schemas.outline(agent.tools.get(call["name"]))
        self._tools = agent.tools
        super().__init__(data, schema={"properties": fields}, value=value)
        if not value:
            self.fields, self.slots = {}, {}

    def edits(self) -> JsonObject:
        """Raise Invalid if an edited call does not fit its tool."""
        changed = changed_fields(self.original, self.value)
        edits = {n: self.value.get(n) for n in changed if n not in self._calls}
        if edited := [name for name in changed if name in self._calls]:
            for name in edited:
                tool = self._tools.get(self._calls[name]["name"])
                try:
                    validation.check(self.value[name], tool, at="value")
                except Invalid as invalid:
                    found = invalid.problems
                    raise Invalid(
                        Problem(("value", name, *p.path[1:]), p.message) for p in found
                    ) from None
            calls = [{**call, "args": self.value[name]} for name, call in self._calls.items()]
            # A message with the id of an earlier one takes its place.
            kept = {key: self._message.get(key) for key in ("type", "id", "name", "content")}
            edits["messages"] = [{**kept, "tool_calls": calls}]
        return edits
