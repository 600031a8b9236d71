"""Allowing a server's tools, and accepting what it now says of them, in one step."""

from django.utils.translation import gettext as _

from approvals import audit
from approvals.accounts.actors import Actor, require_authority
from approvals.db.transactions import write_transaction
from approvals.domain.changes import ChangeKind
from approvals.domain.errors import Conflict
from approvals.models import ServerTool, StoredRule, ToolServer
from approvals.policy.rule import Rule
from approvals.reviews.changes.base import Change
from approvals.reviews.rules.services import save_rule
from sayso_client.shared.values import Json, digest


class AllowTools(Change):
    kind, lock = ChangeKind.ALLOW_TOOLS, "rules"

    server: int
    allow: dict[str, str] = {}
    """The digest of each tool's definition as it was shown, by the tool's name."""
    accept: dict[str, str] = {}

    def _tools(self) -> list[ServerTool]:
        named = ServerTool.objects.filter(server=self.server, name__in=self.allow | self.accept)
        return list(named.select_related("server__agent").order_by("name"))

    def subject(self) -> str:
        return str(ToolServer.objects.get(pk=self.server))

    def agent_name(self) -> str | None:
        return ToolServer.objects.get(pk=self.server).agent.name

    def state(self) -> Json:
        names = set(StoredRule.objects.values_list("name", flat=True))
        return {
            tool.name: {"allowed": rule_for(tool).name in names}
            | (tool.accepted if tool.name in self.accept else {})
            for tool in self._tools()
        }

    def consequences(self) -> list[str]:
        words = _("{tool} would run with nobody asked. Its server says: {description}")
        return [
            words.format(tool=tool.name, description=tool.definition["description"])
            for tool in self._tools()
            if tool.name in self.allow
        ]

    @write_transaction()
    def apply(self, actor: Actor) -> None:
        require_authority(actor)
        for tool in self._tools():
            if digest(tool.definition) != (self.allow | self.accept)[tool.name]:
                words = _("The server has just changed {tool}. Look at it again.")
                raise Conflict(words.format(tool=tool.name))
            if tool.name in self.accept and tool.has_changed:
                # As it was read, so that a change in this very moment stays flagged.
                ServerTool.objects.filter(pk=tool.pk).update(accepted=tool.definition)
                audit.record("tool.accepted", actor, server=str(tool.server), name=tool.name)
            rule = rule_for(tool)
            if tool.name in self.allow and not StoredRule.objects.filter(name=rule.name).exists():
                save_rule(actor=actor, rule=rule)


def rule_for(tool: ServerTool) -> Rule:
    server = tool.server
    name = f"Allow {tool.name} on {server.key[:-17]} ({server.key[-6:]}) for {server.agent.name}"
    name = name if len(name) <= 150 else f"{name[:140]}…{digest(name)[:8]}"
    return Rule(
        name=name, agent=server.agent.name, action=tool.name, server=server.key, then="allow"
    )


KIND = AllowTools
