"""When an `allow` rule that matches a tool's call does not release it."""

from approvals.domain.message_codes import MessageCode
from approvals.models import Review, ServerTool, StoredRule
from approvals.policy.rule import Rule


def why_not(review: Review, rule: Rule) -> MessageCode | None:
    if not review.call.server:
        return None
    tools = ServerTool.objects.filter(server__agent=review.agent_id, name=review.name)
    return why_not_for(tools.get(server__key=review.call.server), rule)


def why_not_for(tool: ServerTool, rule: Rule) -> MessageCode | None:
    if tool.has_changed:
        return MessageCode.TOOL_CHANGED
    return None if rule.server or _is_meant(tool, rule) else MessageCode.OTHER_SERVER


def _is_meant(tool: ServerTool, rule: Rule) -> bool:
    """A rule that names no server is for the one that had the tool, or was the first to.

    Otherwise what was allowed on staging would run on production as soon as that was added.
    """
    namesakes = ServerTool.objects.filter(server__agent=tool.server.agent_id, name=tool.name)
    (first, _), *later = namesakes.order_by("pk").values_list("pk", "rules_version")[:2]
    if first != tool.pk or not later:
        return bool(first == tool.pk)
    return StoredRule.objects.filter(name=rule.name, version__lte=later[0][1]).exists()
