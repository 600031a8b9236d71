"""What the other runs of a fork's family have asked and done."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.domain.states import EffectStatus, Resolution, ReviewKind, ReviewStatus, StepKind
from approvals.models import Checkpoint, ReleasedStep, Review, Run
from approvals.models.reviews import details
from approvals.policy import described

_START = "__start__"
_MAY_HAVE_ACTED = [status for status in EffectStatus if status != EffectStatus.FAILED]


def must_ask_again(run: Run) -> set[tuple[StepKind, str]]:
    """Name the steps that go to a person in this fork, whatever the rules now say.

    They are those that its family had to ask about, and the tools whose calls it has edited:
    the graph's own middleware has already looked at the calls as they were.
    """
    if run.parent_id is None:
        return set()
    actions = of_relatives(run).filter(kind=ReviewKind.ACTION, pause__held_output=None)
    actions = actions.exclude(pause__dialect=described.NAME)  # A fork asks that by itself.
    found = actions.values_list("call__kind", "name")
    asked = {(StepKind.NODE if k == StepKind.NODE else StepKind.TOOL, name) for k, name in found}
    return asked | {(StepKind.TOOL, name) for name in _tools_called_in(run.fork_edits)}


def nodes_before(run: Run) -> list[str]:
    """Name the nodes of the round that led to a fork's checkpoint."""
    if run.parent is None:
        return []
    earlier = run.parent.checkpoints.filter(key__lt=run.forked_at).order_by("key").last()
    return list(earlier.next) if earlier else nodes_before(run.parent)


def answers_in_state(run: Run, *, edited: bool) -> list[Review]:
    """Give the requests whose yes this fork's state may hold.

    They are the graph's own questions and, once the state is edited, the nodes that were let in:
    the step that acts may be the plain one after them.
    """
    if (parent := run.parent) is None:
        return []
    counts = _is_the_graphs_own(run)
    if edited:
        counts |= Q(call__kind=StepKind.NODE, automatic=False)
    earlier = Review.objects.filter(counts, run__thread_id=parent.thread_id)
    if at := _checkpoint_of(run):
        earlier = earlier.filter(created_at__lt=at.created_at)
    return [*answers_in_state(parent, edited=edited), *earlier.order_by("created_at")]


def own_answers(run: Run, *, in_thread: bool) -> list[Review]:
    """Give the graph's own questions that have been settled in this run, or in its thread."""
    asked = Review.objects.filter(Q(run__thread_id=run.thread_id) if in_thread else Q(run=run))
    settled = asked.exclude(status__in=[ReviewStatus.PENDING, ReviewStatus.WITHDRAWN])
    return list(settled.filter(_is_the_graphs_own(run)).select_related("call", "pause"))


def _is_the_graphs_own(run: Run) -> Q:
    own = Q(pause__dialect__gt="") | Q(pause__held_output__isnull=False)
    for_tools = Q(kind=ReviewKind.ACTION, name__in=list(run.agent.tools), pause__node="")
    return own & Q(pause__used_by="") & ~for_tools


def is_edited(run: Run) -> bool:
    return bool(run.fork_edits or run.has_own_input or (run.parent and is_edited(run.parent)))


def skippable_questions(run: Run, *, edited_later: bool = False) -> list[str]:
    """Name the nodes that ask, and that this fork's edits may have led past.

    An edit at the start, of the input alone, is no more than anyone could start a run with.
    """
    if (parent := run.parent) is None:
        return []
    inherited, at = skippable_questions(parent), _checkpoint_of(run)
    ahead = set(at.next if at else ())
    inputs = run.agent.input_schema.get("properties", {})
    is_a_start = _START in ahead and run.fork_edits.keys() <= inputs.keys()
    if is_a_start or not (run.fork_edits or edited_later):
        return inherited
    picture = run.agent.picture
    certain = [(a, b) for a, b, is_conditional in picture.get("edges", ()) if not is_conditional]
    while further := {b for a, b in certain if a in ahead} - ahead:
        ahead |= further
    return [*inherited, *(n for n in picture.get("asks", {}).get("node", ()) if n not in ahead)]


def _checkpoint_of(run: Run) -> Checkpoint | None:
    found = Checkpoint.objects.filter(run=run.parent_id, key=run.forked_at)
    return found.defer("replaced", "extended").first()


def done_in_family(run: Run, *, itself_too: bool = False) -> QuerySet[Review]:
    """Give what the others did, may have done, or are still asking to do."""
    counts = Q(effect__status__in=_MAY_HAVE_ACTED) | Q(effect__resolution=Resolution.ABANDON)
    counts |= Q(effect=None, status__in=[ReviewStatus.APPROVED, ReviewStatus.PENDING])
    ran = ReleasedStep.objects.filter(answer=OuterRef("pk"))
    counts = (counts & Q(kind=ReviewKind.ACTION)) | Q(Exists(ran), kind=ReviewKind.QUESTION)
    found = of_relatives(run) | Review.objects.filter(run=run) if itself_too else of_relatives(run)
    found = found.filter(counts).select_related("agent", "effect")
    return found.prefetch_related(*details()).order_by("created_at")


def starters_of(run: Run) -> set[object]:
    """Whoever asked for the original has asked for its forks too."""
    return {run.started_by_user_id, *(starters_of(run.parent) if run.parent else ())}


def of_relatives(run: Run) -> QuerySet[Review]:
    if run.family is None:
        return Review.objects.none()
    # Not a join, for which SQLite would read every review in the order that is asked for.
    return Review.objects.filter(run__in=Run.objects.filter(family=run.family).exclude(pk=run.pk))


def _tools_called_in(value: object) -> list[str]:
    match value:
        case {"name": str(name), "args": _} | {"name": str(name), "arguments": _}:
            return [name]
        case dict():
            return _tools_called_in(list(value.values()))
        case list():
            return [name for item in value for name in _tools_called_in(item)]
    return []
