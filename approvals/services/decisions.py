"""The four things that a reviewer can say: approve, edit, reject and respond."""

from collections.abc import Sequence
from uuid import UUID

from babel.numbers import format_decimal

from approvals.domain import schemas
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.language import any_of, reader
from approvals.domain.language import gettext as _
from approvals.domain.rules.rule import Rule
from approvals.domain.rules.verdicts import Verdict, check_edit, tightened
from approvals.domain.states import Channel, DecisionType, Fate, ReviewStatus
from approvals.domain.values import Json, brief
from approvals.models import Decision, Review
from approvals.queries.actors import Actor
from approvals.queries.reviews import decider, is_barred, may_decide, still_needed
from approvals.services import audit, closing, lifecycle, verdicts
from approvals.services.reviews import add_revision
from approvals.services.transactions import writing

MAX_MESSAGE = 10_000

_AUDITED_AS = {
    DecisionType.APPROVE: "review.approved",
    DecisionType.EDIT: "review.edited",
    DecisionType.REJECT: "review.rejected",
    DecisionType.RESPOND: "review.answered",
}


@writing()
def decide(
    *,
    actor: Actor,
    review_id: UUID,
    revision: int,
    kind: DecisionType,
    content: Json = None,
    message: str = "",
    in_bulk: bool = False,
) -> Review:
    """Record a decision. `content` is an edit's whole argument set, or an answer."""
    review = lifecycle.lock_visible(actor, review_id)
    require_possible(actor, review, revision, kind, in_bulk=in_bulk)
    check_message(message)
    match kind:
        case DecisionType.APPROVE:
            _approve(review, actor, message)
        case DecisionType.EDIT:
            _edit(review, actor, content, message)
        case DecisionType.REJECT:
            _record(review, actor, kind, message)
            closing.conclude(review, ReviewStatus.REJECTED, Fate.REJECTED, actor)
        case DecisionType.RESPOND:
            schemas.check(content, review.answer_schema, at="value")
            _record(review, actor, kind, message, content)
            closing.conclude(review, ReviewStatus.ANSWERED, Fate.DROPPED, actor)
    return review


def require_open(actor: Actor, review: Review, revision: int) -> None:
    """Refuse unless this actor can decide this revision now."""
    if not may_decide(actor, review):
        if groups := any_of(review.group_names.values()):
            raise Forbidden(
                _("Only people in the group {groups} can decide this.").format(groups=groups)
            )
        raise Forbidden(_("Only people in the group for this review can decide this."))
    if not review.is_pending:
        name = decider(review.last_decision) if review.last_decision else ""
        words = (
            _("This review was already {status} by {name}.")
            if name
            else _("This review was already {status}.")
        )
        raise Conflict(words.format(status=_(review.status), name=name))
    if review.is_overdue:
        raise Conflict(_("This review has expired."))
    if revision != review.revision:
        words = _("This review is at revision {current}, not {seen}. Look again.")
        raise Conflict(words.format(current=review.revision, seen=revision))


def check_message(message: str) -> None:
    if len(message) > MAX_MESSAGE or "\0" in message:
        words = _("Use at most {most} characters, and no NUL.")
        raise Invalid.field(
            "message", words.format(most=format_decimal(MAX_MESSAGE, locale=reader.get().locale))
        )


def require_possible(
    actor: Actor, review: Review, revision: int, kind: DecisionType, *, in_bulk: bool = False
) -> None:
    """Refuse unless this actor can make this decision now."""
    require_open(actor, review, revision)
    if in_bulk and not review.allows_bulk:
        raise Forbidden(_("A rule says that this must be opened to be decided."))
    if in_bulk and review.is_question and kind == DecisionType.APPROVE:
        raise Forbidden(_("This is a question. Open it to answer it."))
    # Where a graph takes only edits, a second person must still be able to vote for one.
    if kind not in review.allowed and not (kind == DecisionType.APPROVE and review.revision > 1):
        kinds = ", ".join(map(_, review.allowed))
        raise Invalid.field("type", _("This review allows only: {kinds}.").format(kinds=kinds))
    _require_browser(actor, review.required)
    if kind != DecisionType.REJECT and is_barred(actor, review):
        raise Forbidden(_("You asked for this, so someone else must approve it."))


def _require_browser(actor: Actor, rules: Sequence[Rule]) -> None:
    for rule in rules:
        if rule.browser_only and actor.channel != Channel.WEB:
            raise Forbidden(f"The rule “{rule.name}” takes decisions only in the browser.")


def _approve(review: Review, actor: Actor, message: str) -> None:
    if actor.user not in review.voters:
        _record(review, actor, DecisionType.APPROVE, message)
    elif still_needed(review):
        raise Conflict(_("You have already approved this. It needs someone else as well."))
    _release_if_approved(review, actor)


def judge_edit(review: Review, args: Json) -> Verdict:
    """Give what the rules make of an edit, or refuse it. This changes nothing."""
    schemas.check_edit(review.current.content, args, review.schema)
    check_edit(review.required, review.current.content, args)
    # The rules that held it are asked too, so that an edit cannot cash in a rule's deletion.
    held_by = [
        each.model_copy(update={"then": "review"})
        for each in review.required
        if not each.is_default
    ]
    verdict = verdicts.verdict_on(review, args, also=held_by)
    if verdict.outcome == "deny":
        words = _("The rule “{rule}” forbids these values.")
        raise Invalid.field("args", words.format(rule=verdict.rules[0].name))
    return verdict


def _edit(review: Review, actor: Actor, args: Json, message: str) -> None:
    """Make `args` the next revision, which voids earlier votes, and vote for it."""
    verdict = judge_edit(review, args)
    _require_browser(actor, verdict.rules if verdict.outcome == "review" else [])
    review.revision += 1
    add_revision(review, args)
    review.call.args = brief(args)
    review.call.save(update_fields=["args"])
    _record(review, actor, DecisionType.EDIT, message)
    verdicts.audit_verdict(review, verdict, actor)
    verdicts.require(review, tightened([], verdict.rules) if verdict.outcome == "review" else [])
    _release_if_approved(review, actor)


def _release_if_approved(review: Review, actor: Actor) -> None:
    if not still_needed(review):
        fate = Fate.EDITED if review.revision > 1 else Fate.RAN
        closing.conclude(review, ReviewStatus.APPROVED, fate, actor)


def _record(
    review: Review, actor: Actor, kind: DecisionType, message: str, value: Json = None
) -> None:
    Decision.objects.create(
        review=review,
        revision=review.current,
        revision_number=review.revision,
        user=actor.user,
        type=kind,
        value=value,
        message=message,
        channel=actor.channel,
    )
    review.forget("all_decisions")
    answer = {"value": value} if kind == DecisionType.RESPOND else {}
    audit.about(
        review, _AUDITED_AS[kind], actor, revision=review.revision, message=message, **answer
    )
