"""What an agent is known to have: its nodes and tools, and any others that it has called."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlencode

from django.db.models import Q

from approvals.domain.answers import arguments_of
from approvals.domain.states import ReviewKind, StepKind
from approvals.models import Agent, Review
from approvals.policy.rule import Rule
from approvals.policy.steps import StepDescription, without_marks
from sayso_client.dialects import Request
from sayso_client.shared import schemas
from sayso_client.shared.values import JsonObject


def known_steps(agent: Agent, kind: StepKind) -> list[str]:
    """A step seen only at run time counts until the agent's declared steps next change."""
    declared = {StepKind.NODE: agent.nodes, StepKind.TOOL: agent.tools}.get(kind, {})
    seen = agent.calls.filter(kind=kind, created_at__gte=agent.changed_at)
    return list(dict.fromkeys([*declared, *seen.values_list("name", flat=True).distinct()]))


def current_descriptions() -> list[StepDescription]:
    return [step for agent in Agent.objects.only("described") for step in agent.descriptions]


def step_schema(agent_name: str, kind: StepKind, step: str) -> JsonObject:
    """Give the step's schema, with what an admin has said of it."""
    if (agent := Agent.objects.filter(name=agent_name).first()) is None:
        return {}
    schema, described = own_schema(agent, kind, step), agent.description_of(kind, step)
    return described.marked(schema) if described else schema


def last_call(agent: Agent, kind: StepKind, step: str) -> tuple[Review | None, JsonObject]:
    """Give its latest review and arguments. Of a call that had no review, only the short ones."""
    kinds = [kind] if kind == StepKind.NODE else [StepKind.TOOL, StepKind.ACTION]
    calls = agent.calls.filter(name=step, kind__in=[*kinds, StepKind.QUESTION])
    if (call := calls.order_by("created_at").last()) is None:
        return None, {}
    review = call.reviews.order_by("created_at").last()
    return review, review.args if review and not review.is_question else call.args


def last_question(agent: Agent, kind: StepKind, step: str) -> Review | None:
    """Give the latest plain question that this node or tool has asked, described or not."""
    is_its = Q(pause__tool=step) if kind == StepKind.TOOL else Q(pause__node=step)
    if kind == StepKind.NODE:
        is_its |= Q(kind=ReviewKind.QUESTION, name=step, run__isnull=False)
    return agent.reviews.filter(is_its).order_by("created_at").last()


def described_schema(agent: Agent, step: StepDescription) -> JsonObject:
    """Give the fields that a description speaks of: with `answers`, those of the payload."""
    if not step.answers:
        return own_schema(agent, step.kind, step.name)
    asked = last_question(agent, step.kind, step.name)
    return schemas.infer(arguments_of(asked.args)) if asked else {}


def own_schema(agent: Agent, kind: StepKind, step: str) -> JsonObject:
    """Give the step's declared schema or, failing that, that of its last review or call."""
    declared: JsonObject = (agent.nodes if kind == StepKind.NODE else agent.tools).get(step, {})
    if schemas.properties(declared):
        return declared
    asked = agent.reviews.filter(name=step, kind=ReviewKind.ACTION).order_by("created_at")
    posted: JsonObject = asked.values_list("schema", flat=True).last() or {}
    last = agent.calls.filter(name=step).order_by("created_at").last()
    # A posted schema need not name every argument.
    seen = schemas.properties(schemas.infer(last.args)) if last else {}
    fields = seen | schemas.outlined_fields(without_marks(posted))
    return {"type": "object", "properties": fields} if fields else {}


def schema_for(rule: Rule) -> JsonObject:
    return step_schema(rule.agent, rule.kind, rule.step)


def as_described(agent: Agent, kind: StepKind, request: Request) -> Request:
    """Give an action the summary and the marks that an admin has given its step."""
    step = agent.description_of(kind, request.name)
    if step is None or request.kind != ReviewKind.ACTION:
        return request
    schema = schemas.infer(request.content) if request.schema is None else request.schema
    marked = step.marked(schema, request.content)
    return replace(request, schema=marked, summary=step.summary or request.summary)


def is_repeatable(agent: Agent, kind: StepKind, name: str, rules: Sequence[Rule]) -> bool:
    """Whether an admin has said that running the step twice is harmless."""
    step = agent.description_of(kind, name)
    kinds = [kind, StepKind.QUESTION] if kind == StepKind.NODE else [kind]
    return bool(step and step.repeatable) or any(
        rule.repeatable and rule.step == name and rule.covers(agent.name, each, name)
        for rule in rules
        for each in kinds
    )


def describe_query(question: Review) -> str:
    """Name a hosted question's step, for the page that makes it into an approval."""
    kind, step = ("tool", question.pause.tool) if question.pause.tool else ("node", question.name)
    return urlencode(
        {"agent": question.agent.name, "kind": kind, "step": step, "question": question.id}
    )
