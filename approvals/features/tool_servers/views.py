"""The admin's pages of MCP servers and their tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from approvals.accounts.actors import Actor
from approvals.db.paging import paginate
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import StepKind
from approvals.features.tool_servers.allowing import why_not_for
from approvals.features.tool_servers.change import AllowTools
from approvals.models import ServerTool, StoredRule, ToolServer
from approvals.policy.rule import Rule
from approvals.reviews import changes
from approvals.reviews.rules.queries import current_rules
from approvals.web import facts
from approvals.web.pages import admin_page
from sayso_client.shared import schemas
from sayso_client.shared.values import digest


@dataclass(frozen=True)
class Row:
    tool: ServerTool
    rules: list[Rule]

    @classmethod
    def of(cls, tool: ServerTool, rules: Sequence[Rule]) -> "Row":
        server = tool.server
        covering = [
            rule
            for rule in rules
            if rule.covers(server.agent.name, StepKind.ACTION, tool.name)
            and rule.server in (None, server.key)
            and (rule.then != "allow" or why_not_for(tool, rule) != MessageCode.OTHER_SERVER)
        ]
        return cls(tool, covering)

    @property
    def is_allowed(self) -> bool:
        return any(rule.then == "allow" and not rule.when for rule in self.rules)

    @property
    def shown(self) -> str:
        """What its boxes send, so that they never stand for a definition that nobody saw."""
        return f"{digest(self.tool.definition)}:{self.tool.name}"

    @property
    def stored_rules(self) -> QuerySet[StoredRule]:
        return StoredRule.objects.filter(name__in=[rule.name for rule in self.rules])

    @property
    def fields(self) -> list[str]:
        return list(schemas.properties(self.tool.definition["input_schema"]))

    @property
    def changes(self) -> list[facts.Fact]:
        return facts.changes(self.tool.accepted, self.tool.definition, None)


@require_safe
@admin_page
def server_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    listed = paginate(
        ToolServer.objects.select_related("agent"), "-seen_at", cursor=request.GET.get("cursor")
    )
    for server in listed.items:
        tools = list(server.tools.all())
        vars(server).update(count=len(tools), changed=sum(each.has_changed for each in tools))
    return render(request, "approvals/tool_servers.html", {"page": listed})


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def server_page(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    server = get_object_or_404(ToolServer.objects.select_related("agent"), pk=pk)
    if request.method == "POST":
        change = AllowTools(
            server=pk, allow=_ticked(request, "allow"), accept=_ticked(request, "accept")
        )
        return redirect(changes.submit(actor=actor, change=change) or server)
    rules = current_rules()
    rows = [Row.of(tool, rules) for tool in server.tools.order_by("name")]
    rows.sort(key=lambda row: not row.tool.has_changed)
    return render(request, "approvals/tool_server.html", {"server": server, "rows": rows})


def _ticked(request: HttpRequest, box: str) -> dict[str, str]:
    sent = (each.partition(":") for each in request.POST.getlist(box))
    return {name: shown for shown, _colon, name in sent if name.isprintable()}
