"""What a reviewer can say: approve, edit, reject, send back, respond and, of a repeat, reuse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from babel.numbers import format_decimal

from approvals import audit
from approvals.accounts.actors import Actor
from approvals.db.transactions import write_transaction
from approvals.domain import misread_answers
from approvals.domain.errors import Conflict, Forbidden, Invalid
from approvals.domain.evidence.tracing import Origin, carried
from approvals.domain.states import (
    REFUSALS,
    Channel,
    DecisionType,
    Fate,
    ReviewStatus,
    RunStatus,
    strength,
)
from approvals.evidence.findings import findings_on
from approvals.evidence.gathering import Gatherer
from approvals.models import Confirmation, Review
from approvals.policy.quorum import Progress
from approvals.policy.totals import Tally
from approvals.policy.verdicts import Verdict
from approvals.reviews.calls import recognition
from approvals.reviews.decisions import callers, edits, eligibility, turns, votes
from approvals.reviews.decisions.eligibility import Seat
from approvals.reviews.decisions.progress import asked_for, progress_of
from approvals.reviews.opening import add_revision
from approvals.reviews.queries import decider
from approvals.reviews.rules import policy_reevaluation, verdicts
from approvals.reviews.runs import lifecycle
from sayso_client.shared import validation
from sayso_client.shared.language import gettext as _
from sayso_client.shared.language import reader
from sayso_client.shared.values import Json, JsonObject, dumps, is_same

MAX_MESSAGE = 10_000

AUDITED_AS = {
    DecisionType.APPROVE: "review.approved",
    DecisionType.EDIT: "review.edited",
    DecisionType.REJECT: "review.rejected",
    DecisionType.RESPOND: "review.answered",
    DecisionType.REUSE: "review.reused",
    DecisionType.SEND_BACK: "review.sent_back",
}


@dataclass(frozen=True)
class DecisionInput:
    """One person's decision, on its way into the record."""

    actor: Actor
    seat: Seat
    kind: DecisionType
    message: str
    confirmation: Confirmation | None
    varies: Sequence[str]
    seconds_open: float | None


def decide(
    *,
    actor: Actor,
    review: Review,
    revision: int,
    kind: DecisionType,
    content: Json = None,
    message: str = "",
    in_bulk: bool = False,
    stop_run: bool = False,
    varies: Sequence[str] | None = None,
    confirmation: Confirmation | None = None,
    seconds_open: float | None = None,
) -> Review:
    """Record a decision. `content` is an edit's whole argument set, or an answer.

    `review` is as the actor was shown it, and is read again under its lock.
    `varies` names the fields in which the call may come back changed, and still be this one.
    """
    seen = review
    _require_on_offer(actor, seen, revision, kind, in_bulk=in_bulk)
    check_message(message)
    if kind == DecisionType.SEND_BACK and not message.strip():
        raise Invalid.field("message", _("Say what the agent should answer or change."))
    if stop_run and not (kind == DecisionType.REJECT and seen.run_id):
        raise Invalid.field("stop_run", "Only a rejection in a run can stop it.")
    varies = _checked_varies(seen, kind, varies)
    # A schema can be slow to check. A revision never changes, so this needs no lock.
    files = []
    if kind == DecisionType.EDIT:
        seat_for(actor, seen, kind)  # Or its files would be kept for a decision that is refused.
        content = edits.checked_edit(seen, content)
        files = Gatherer().kept_with(content, seen.schema)
    elif kind == DecisionType.RESPOND:
        validation.check(content, seen.answer_schema, at="value")
        refusal = misread_answers.proper_refusal(content, seen.answer_usage)
        if refusal is not None and actor.channel != Channel.WEB:
            words = f"The agent would take this for a yes. To refuse, send {dumps(refusal)}."
            raise Invalid.field("value", words)
    with write_transaction():
        review = lifecycle.lock_review(seen)
        if (review.revision, review.requirements) == (seen.revision, seen.requirements):
            review.group_names, review.all_revisions = seen.group_names, seen.all_revisions
        policy_reevaluation.catch_up(review)
        seat = require_possible(actor, review, revision, kind, in_bulk=in_bulk)
        review.update(files=[*review.files, *(each for each in files if each not in review.files)])
        given = DecisionInput(actor, seat, kind, message, confirmation, varies, seconds_open)
        _apply(review, given, content)
        if stop_run and review.run and review.run.is_unfinished:
            lifecycle.end(review.run, RunStatus.REJECTED, actor)
    return review


def _apply(review: Review, given: DecisionInput, content: Json) -> None:
    match given.kind:
        case DecisionType.APPROVE:
            _approve(review, given)
        case DecisionType.EDIT:
            _edit(review, given, content)
        case DecisionType.REJECT | DecisionType.SEND_BACK:
            _record(review, given)
            if given.kind == DecisionType.SEND_BACK:
                review.update(sent_back=True)
            lifecycle.conclude(review, ReviewStatus.REJECTED, Fate.REJECTED, given.actor)
        case DecisionType.RESPOND if review.is_question:
            _answer(review, given, content)
        case DecisionType.REUSE if review.is_question:
            _answer(review, given, review.earlier_answer)
        case DecisionType.RESPOND | DecisionType.REUSE:
            _record(review, given, value=content if given.kind == DecisionType.RESPOND else None)
            lifecycle.conclude(review, ReviewStatus.ANSWERED, Fate.DROPPED, given.actor)


def _checked_varies(review: Review, kind: DecisionType, named: Sequence[str] | None) -> list[str]:
    """To go on with the first result, or the earlier answer, is to say so of all that differs."""
    if named is None and kind != DecisionType.REUSE:
        return []
    differing = recognition.differing_fields(review)
    if others := sorted({*(named or ())} - {*differing}):
        words = _("{field} has not changed since this was last asked.")
        raise Invalid.field("varies", words.format(field=others[0]))
    return differing if named is None else list(named)


def require_open(actor: Actor, review: Review, revision: int) -> None:
    """Refuse unless this actor can decide this revision now."""
    eligibility.require_member(actor, review)
    require_current(review, revision)


def require_current(review: Review, revision: int) -> None:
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
) -> Seat:
    """Refuse unless this actor can make this decision now."""
    rule = _require_on_offer(actor, review, revision, kind, in_bulk=in_bulk)
    return Seat(as_caller=rule) if rule else seat_for(actor, review, kind)


def _require_on_offer(
    actor: Actor, review: Review, revision: int, kind: DecisionType, *, in_bulk: bool
) -> str:
    """Check all but the votes so far. Name the rule, if one lets them answer as its caller."""
    if kind == DecisionType.RESPOND and (rule := callers.rule_that_lets_answer(actor, review)):
        require_current(review, revision)
        return rule
    require_open(actor, review, revision)
    if in_bulk and not review.allows_bulk:
        raise Forbidden(_("A rule says that this must be opened to be decided."))
    if in_bulk and review.follows_id and kind == DecisionType.APPROVE:
        raise Forbidden(_("This has been asked before. Open it to see what is different."))
    if in_bulk and review.is_question and kind == DecisionType.APPROVE:
        raise Forbidden(_("This is a question. Open it to answer it."))
    if kind == DecisionType.SEND_BACK and not review.can_be_sent_back:
        raise Invalid.field("type", _("The agent cannot hear a request here. Reject it instead."))
    # Where a graph takes only edits, a second person must still be able to vote for one.
    if kind not in (*review.allowed, *review.offered, DecisionType.SEND_BACK):
        kinds = ", ".join(map(_, review.allowed))
        raise Invalid.field("type", _("This review allows only: {kinds}.").format(kinds=kinds))
    return ""


def seat_for(actor: Actor, review: Review, kind: DecisionType) -> Seat:
    """The actor must be one of those who may decide it."""
    eligibility.require_channel(actor, review.required)
    if kind in REFUSALS:
        return eligibility.seat_to_refuse(actor, review)
    find = (
        eligibility.seat_to_approve if kind == DecisionType.APPROVE else eligibility.seat_to_change
    )
    seat = find(actor, review, progress_of(review))
    votes.require_browser(actor, seat.factor)
    return seat


def _approve(review: Review, given: DecisionInput, value: Json = None) -> None:
    cast = [v for v in review.votes if (v.user, v.stage) == (given.actor.user, given.seat.stage)]
    if all(strength(vote.confirmed_with) < strength(given.seat.factor) for vote in cast):
        _record(review, given, given.seat.factor, value)
    elif (progress := progress_of(review)).needed:
        raise eligibility.already_voted(review)
    else:
        # Their earlier vote has become enough, and this click is what releases it.
        dropped = [rule.person_name for rule in review.required if rule not in progress.rules]
        details = {"no_longer_asked": dropped} if dropped else {}
        audit.about(review, "review.confirmed", given.actor, revision=review.revision, **details)
    if not _release_if_approved(review, given.actor):
        review.update(assignee=None if given.seat.helps else review.assignee)
        turns.update(review)


def _edit(review: Review, given: DecisionInput, args: JsonObject) -> None:
    """Make the edit the next revision, which voids earlier votes, and vote for it."""
    edit, actor = edits.judged(review, args), given.actor
    eligibility.require_channel(actor, edit.required)
    seat = eligibility.seat_after_edit(actor, review, given.seat, Progress(edit.required, []))
    # An edit that sheds a rule still takes what that rule asked of this person.
    factor = max(given.seat.factor, seat.factor, key=strength)
    evidence = carried(review.current.evidence, review.current.unmasked, edit.args, Origin.EDITED)
    review.revision += 1
    add_revision(review, edit.args, evidence)
    review.call.count_as(Tally.of(edit.args, review.schema))
    review.call.save(update_fields=["args", "digests", "units"])
    _record(review, replace(given, seat=seat), factor)
    verdicts.audit_verdict(review, edit.verdict, actor)
    review.update(assignee=None)
    verdicts.require(review, edit.required)
    _release_if_approved(review, actor)


def _answer(review: Review, given: DecisionInput, value: Json) -> None:
    """Vote for the answer that stands, or put another in its place, which voids earlier votes."""
    actor, standing = given.actor, review.votes
    if standing and is_same(value, review.answer) and not given.seat.as_caller:
        seat = eligibility.seat_to_approve(actor, review, progress_of(review))
        return _approve(review, replace(given, seat=seat), review.answer)  # 5.0 must not replace 5.
    required = edits.judge_answer(review, value)
    if given.seat.as_caller and not all(map(callers.lets_callers_answer, required)):
        raise Forbidden("This answer changes what was asked, so a reviewer must give it.")
    if standing:
        review.revision += 1
        add_revision(review, review.current.unmasked, review.current.evidence)
    if given.seat.as_caller:
        _record(review, given, value=value)
        return lifecycle.conclude(review, ReviewStatus.ANSWERED, Fate.RAN, actor)
    eligibility.require_channel(actor, required)
    seat = eligibility.seat_after_edit(actor, review, given.seat, Progress(required, []))
    factor = max(given.seat.factor, seat.factor, key=strength)
    _record(review, replace(given, seat=seat), factor, value)
    if standing or required != review.required:
        verdicts.audit_verdict(review, Verdict("review", required), actor)
        review.update(assignee=None)
        verdicts.require(review, required)
    if not _release_if_approved(review, actor):
        review.update(assignee=None if seat.helps else review.assignee)
        turns.update(review)
    return None


def _release_if_approved(review: Review, actor: Actor) -> bool:
    if is_approved := not (progress := progress_of(review)).needed:
        turns.count_votes(review, progress)
        fate = Fate.EDITED if review.is_edited else Fate.RAN
        status = ReviewStatus.ANSWERED if review.is_question else ReviewStatus.APPROVED
        lifecycle.conclude(review, status, fate, actor)
    return is_approved


def _record(review: Review, given: DecisionInput, factor: str = "", value: Json = None) -> None:
    actor, kind = given.actor, given.kind
    vote = votes.fields_for(actor, given.seat, votes.subject_of(review), factor, given.confirmation)
    review.add_decision(
        type=kind,
        value=value,
        message=given.message,
        varies=given.varies,
        seconds_open=given.seconds_open,
        channel=actor.channel,
        rule=given.seat.as_caller,
        caller=actor.agent.name if actor.agent else "",
        findings=findings_on(review),
        by_requester=any(asked_for(each, review) for each in (actor.user, given.seat.principal)),
        **vote,
    )
    is_answer = kind == DecisionType.RESPOND or (kind == DecisionType.REUSE and review.is_question)
    details = votes.audited(vote) | ({"value": value} if is_answer else {})
    details |= {"varies": given.varies} if given.varies else {}
    audit.about(
        review, AUDITED_AS[kind], actor, revision=review.revision, message=given.message, **details
    )
