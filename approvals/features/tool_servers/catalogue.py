"""Keeping the list of each server's tools."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any

from django.utils import timezone
from django.utils.text import slugify
from pydantic import BaseModel, Field

from approvals import audit
from approvals.accounts.actors import Actor
from approvals.api.bodies import Body, Name
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.errors import Conflict
from approvals.models import ServerTool, ToolServer
from approvals.policy.rule import ANY
from approvals.reviews.posting import require_agent
from approvals.reviews.rules.queries import versioned_rules
from sayso_client.shared.values import JsonObject, digest, is_same

MAX_SERVERS = 1_000
"""For each agent."""
MAX_TOOLS = 2_000
"""For each server."""
_SEEN_NOTED_EVERY = timedelta(minutes=1)


class Server(Body):
    id: Name = Field(description="Anything that differs between two servers, and stays for one.")
    name: Name
    label: Name = Field(description="What reviewers are shown.")

    @property
    def key(self) -> str:
        """The label is part of it, so that one server can never be shown as another."""
        return f"{slugify(self.name)[:30] or 'server'}-{digest([self.id, self.label])[:16]}"


class Tool(BaseModel):
    """As MCP lists it."""

    name: str
    description: Annotated[str, Field(max_length=100_000)] = ""
    input_schema: dict[str, Any] = Field({}, alias="inputSchema")
    annotations: dict[str, Any] = {}

    @property
    def definition(self) -> JsonObject:
        return self.model_dump(exclude={"name"})

    @property
    def is_well_named(self) -> bool:
        """A rule for a tool named `*`, or ` pay`, would be a rule for other tools."""
        is_plain = self.name.isprintable() and self.name == self.name.strip()
        return is_plain and 0 < len(self.name) <= 150 and self.name != ANY


@write_transaction()
def record_tools(*, actor: Actor, server: Server, tools: Sequence[Tool]) -> list[ServerTool]:
    """Note what the server says of these tools now, and give the rows of those that can be used."""
    agent = require_agent(actor)
    locks.lock("tool_servers", agent.pk)
    own = ToolServer.objects.filter(agent=agent)
    row = own.filter(key=server.key).first()
    if row is None:
        if own.count() >= MAX_SERVERS:
            raise Conflict(f"An agent may have at most {MAX_SERVERS:,} servers.")
        row = ToolServer.objects.create(agent=agent, key=server.key, label=server.label)
    elif timezone.now() - row.seen_at > _SEEN_NOTED_EVERY:
        ToolServer.objects.filter(pk=row.pk).update(seen_at=timezone.now())

    listed = {tool.name: tool.definition for tool in tools if tool.is_well_named}
    known = list(row.tools.filter(name__in=listed))
    for tool in known:
        if not is_same(definition := listed.pop(tool.name), tool.definition):
            tool.definition = definition
            tool.save(update_fields=["definition"])
            audit.record("tool.changed", actor, server=str(row), name=tool.name)
    if not listed:
        return known
    if row.tools.count() + len(listed) > MAX_TOOLS:
        raise Conflict(f"A server may have at most {MAX_TOOLS:,} tools.")
    version = max(versioned_rules()[1], default=0)
    return known + ServerTool.objects.bulk_create(
        ServerTool(server=row, name=name, definition=said, accepted=said, rules_version=version)
        for name, said in listed.items()
    )
