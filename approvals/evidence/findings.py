"""What a step has done before, as far as it bears on an action's values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from approvals.db import locks
from approvals.domain.evidence import checks
from approvals.domain.evidence.checks import Finding
from approvals.domain.evidence.leaves import Kind, Leaf, is_under, leaves_in, leaves_of
from approvals.domain.evidence.messages import Message
from approvals.domain.evidence.sources import Source
from approvals.domain.evidence.threads import sources_of
from approvals.domain.states import ReviewKind, RunStatus
from approvals.evidence.duplicates import duplicate_finding, with_duplicates
from approvals.models import KnownValue, Review, Revision, Run, Step
from sayso_client.shared.values import Json

_MOST_KEYS = 30_000
_MOST_HOSTS = 5_000
_LATEST_RUNS, _LATEST_STEPS = 50, 1_000


def is_new(
    agent_id: int, step: str, args: Json, field: str, *, as_of: datetime | None
) -> bool | None:
    """Whether any value of this field is. None if there is no such field."""
    keys = {checks.key_of(each) for each in leaves_of(args) if is_under(each.pointer, field)}
    if not keys:
        return None
    if len(keys) > checks.REMEMBERED:
        return True
    known = KnownValue.objects.filter(agent=agent_id, step=step, key__in=keys)
    if as_of:
        known = known.filter(created_at__lt=as_of)
    return known.count() < len(keys)


def past_of(run: Run) -> tuple[list[Json], list[Step]]:
    """Give the inputs of the thread's earlier runs, and the steps that it has finished."""
    earlier = Run.objects.filter(thread_id=run.thread_id, created_at__lt=run.created_at)
    inputs = earlier.order_by("-created_at").values_list("input", flat=True)[:_LATEST_RUNS]
    steps = Step.objects.filter(run__thread_id=run.thread_id, status=RunStatus.SUCCEEDED)
    latest = steps.only("task", "path", "changes", "asked_a_model").order_by("-created_at")
    return list(inputs)[::-1] if run.is_follow_up else [], list(latest[:_LATEST_STEPS])[::-1]


def sources_for(run: Run, messages: Sequence[Message]) -> list[Source]:
    """From the tables alone, for a run that is waiting."""
    inputs, steps = past_of(run)
    declared = [step.name for step in run.agent.descriptions if step.source]
    given = [*inputs, run.own_input, run.context, run.fork_edits]
    return list(sources_of(given, [], steps, messages, declared))


def findings_on(review: Review, revision: Revision | None = None) -> list[Finding]:
    """As things stand now or, once it is decided, as they stood then.

    `revision` is an edit that has not been made yet.
    """
    if review.is_question:
        return []
    if not review.is_pending:
        return list(review.last_decision.findings) if review.last_decision else []
    revision = revision or review.current
    leaves = leaves_in(revision.content, review.schema)
    duplicate = duplicate_finding(review, leaves)
    known = _known(review.agent_id, review.name, [leaves])
    found = checks.findings(leaves, revision.evidence, *known)
    return [duplicate, *found] if duplicate else found


def warned_among(reviews: Iterable[Review]) -> set[UUID]:
    """Give the ids of the waiting ones that have a warning, in a few queries for each step."""
    steps: defaultdict[tuple[int, str], dict[Review, list[Leaf]]] = defaultdict(dict)
    for each in reviews:
        if each.is_pending and each.kind == ReviewKind.ACTION:
            steps[each.agent_id, each.name][each] = leaves_in(each.args, each.schema)
    warned = with_duplicates({r: leaves for step in steps.values() for r, leaves in step.items()})
    for step, leaves_by_review in steps.items():
        known = _known(*step, leaves_by_review.values())
        for review, leaves in leaves_by_review.items():
            found = checks.findings(leaves, review.current.evidence, *known)
            warned |= {review.pk for each in found if each["code"] != "new"}
    return warned


def _known(
    agent_id: int, step: str, actions: Collection[list[Leaf]]
) -> tuple[set[str], frozenset[str]]:
    """Give the keys and the domains of a step's earlier successes that bear on these actions."""
    of_step = KnownValue.objects.filter(agent=agent_id, step=step)
    asked = {key for leaves in actions for key in checks.keys_to_ask(leaves)}
    hosts = of_step.exclude(host="").values_list("host", flat=True).distinct()[:_MOST_HOSTS]
    has_hosts = any(each.host or each.hosts_within for leaves in actions for each in leaves)
    keys = of_step.filter(key__in=[*asked][:_MOST_KEYS]).values_list("key", flat=True)
    return set(keys), frozenset(hosts if has_hosts else ())


def forbids_allowing(review: Review) -> bool:
    """Whether it has a warning about where money goes, or is a duplicate."""
    if review.duplicate_key:
        locks.lock("totals", review.agent_id)  # Or twins that come together would each be first.
    kinds = {leaf.pointer: leaf.kind for leaf in leaves_in(review.args, review.schema)}
    has_money = Kind.AMOUNT in kinds.values()
    destinations = {Kind.ACCOUNT, *([Kind.ADDRESS] if has_money else [])}
    if not (review.duplicate_key or destinations & {*kinds.values()}):
        return False
    return any(
        each["code"] == "duplicate" or (each["code"] != "new" and kinds[each["at"]] in destinations)
        for each in findings_on(review)
    )
