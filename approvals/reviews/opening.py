"""Putting a review in the queue, or letting the rules settle it at once."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals import audit
from approvals.accounts.actors import WORKER, Actor
from approvals.conf import conf
from approvals.db.prepared import prepared, prepared_first
from approvals.domain import previews, search
from approvals.domain.evidence.messages import Message
from approvals.domain.message_codes import MessageCode
from approvals.domain.states import DecisionType, Fate, ReviewKind, ReviewStatus, StepKind
from approvals.domain.visible import flat
from approvals.evidence import rekeying as duplicates
from approvals.evidence.duplicates import set_key
from approvals.evidence.findings import forbids_allowing
from approvals.models import Agent, Mention, Pause, Review, Revision, Run, StepCall, Transcript
from approvals.models.shared_lists import ListKind
from approvals.notifications import events
from approvals.policy.totals import Tally
from approvals.policy.verdicts import DEFAULT, Requirement, Verdict, kept
from approvals.registry import offered
from approvals.reviews import redaction, send_backs
from approvals.reviews.agents.steps import as_described
from approvals.reviews.decisions import automatic
from approvals.reviews.forks import inheritance as forks
from approvals.reviews.forks import notices as fork_notices
from approvals.reviews.rules import verdicts
from approvals.reviews.rules.queries import versioned_rules
from approvals.reviews.runs.shared_lists import share_arguments, share_lists
from sayso_client.dialects import Request
from sayso_client.shared import schemas, secrets, validation
from sayso_client.shared.language import ENGLISH, written_for
from sayso_client.shared.values import Json, JsonObject, digest, dumps


class TooManyReviews(Exception):
    def __str__(self) -> str:
        return MessageCode.TOO_MANY_REVIEWS.format(count=conf.MAX_REVIEWS)


@dataclass(frozen=True)
class Place:
    """Where in a run a graph is waiting."""

    task: str
    key: str
    in_send_worker: bool


def note_call(run: Run, key: str, kind: StepKind, request: Request) -> StepCall:
    call = _calls(run.id, key) or StepCall(run=run, key=key)
    call.agent, call.kind, call.name = run.agent, kind, request.name
    call.fate = Fate.RAN
    schema = request.schema
    if step := run.agent.description_of(kind, request.name):
        schema = step.marked(schema or schemas.infer(request.content), request.content)
    call.count_as(Tally.of(request.content, schema))
    redaction.strike_out_of([call], run.secrets)
    call.save(force_insert=call.pk is None)
    return call


def open_in_run(
    run: Run, place: Place, request: Request, call: StepCall, pause: Pause, **details: Any
) -> Review:
    """Open a review for a run, which must be locked. `details` are further fields."""
    if len(earlier := _counted(run.id)) >= conf.MAX_REVIEWS:
        raise TooManyReviews
    if follows := details.get("follows"):
        details["revises_id"] = follows.revises_id
    elif request.kind == ReviewKind.ACTION and send_backs.among(earlier, request.name):
        details["revises_id"] = send_backs.link_proposal(earlier, request)
        if not details["revises_id"]:
            details["for_people"] = True
            details["notices"] = [*details.get("notices", ()), MessageCode.SENT_BACK_BEFORE.coded()]
    if run.family:
        details["fork_notices"] = fork_notices.notices_for(run, request.kind)
    pause.run, pause.task, pause.key = run, place.task, place.key
    pause.tool_call_id = request.tool_call_id
    return open_review(
        WORKER,
        request,
        call,
        run=run,
        requester=run.requester or run.started_by,
        requester_is_verified=run.requester_is_verified,
        ends_run=not (request.hears_rejection or place.in_send_worker),
        pause=pause,
        has_asked=bool(earlier),
        **details,
    )


def was_sent_back(run: Run, name: str) -> bool:
    """From then on no rule releases this step in this run: any call may be the corrected one."""
    return bool(send_backs.among(_counted(run.id), name))


def open_review(
    actor: Actor,
    request: Request,
    call: StepCall,
    *,
    for_people: bool = False,
    has_asked: bool = False,
    **details: Any,
) -> Review:
    """`for_people` keeps the rules from letting it through, as does being a revision."""
    request = replace(request, schema=schema_for(call.agent, request))
    request = as_described(call.agent, call.step_kind, request)
    schema, step = request.schema, call.agent.description_of(StepKind.QUESTION, request.name)
    if step and request.kind == ReviewKind.QUESTION:
        details["answer_choices"] = step.written().get("choices", [])
    known = set(details["run"].secrets if details.get("run") else ())
    known |= secrets.found_in(request.content, schema) | secrets.found_in(request.written, schema)
    named = (each["model"] for each in reversed(request.messages) if "model" in each)
    details["model"] = flat(details.get("model") or next(named, ""))[:200]
    rules, versions = versioned_rules()
    review = Review(
        rules_version=max(versions, default=0),
        agent=call.agent,
        call=call,
        kind=request.kind,
        name=request.name,
        schema=schema,
        fingerprint=request.fingerprint,
        written=request.written,
        allowed=list(request.allowed),
        summary=request.summary,
        button=request.button,
        declared=request.declared,
        files=list(request.files),
        description=secrets.redacted(request.description, known),
        **details,
    )
    _draft_revision(review, request.content, secrets.redacted(request.evidence, known))
    review.group_names, review.all_revisions, review.all_decisions = {}, [review.current], []
    if review.run:
        redaction.strike_out_of([review.pause], review.run.secrets)
    verdict = verdicts.verdict_on(review, rules=rules)
    # Only a run that has asked before can hold a refusal, and most have not.
    asked = send_backs.also_asked(review) if has_asked or review.revises_id else []
    if for_people or review.revises_id or asked:
        verdict = _with_a_person(review, verdict, asked)
    review.requirements = [each.written() for each in verdict.rules]
    _save_revision(review)
    if review.run:
        if review.run.is_follow_up:
            review.pause.payload = share_lists(review.run, ListKind.STATE, review.pause.payload)
        review.pause.save(force_insert=True)
    audit_proposal(review, actor)
    duplicates.rekey_earlier(review)
    _obey(review, verdict)
    if not review.automatic:
        _attach_transcript(review, request.messages, known)
    return review


def _attach_transcript(review: Review, messages: Sequence[Message], known: Collection[str]) -> None:
    if messages:
        shown = secrets.redacted(list(messages), known)
        digest = hashlib.sha256(dumps([str(review.topic), shown]).encode()).hexdigest()
        stored = share_lists(review.run, ListKind.TRANSCRIPT, shown) if review.run else shown
        Transcript.objects.bulk_create([Transcript(digest, stored)], ignore_conflicts=True)
        review.update(transcript_id=digest)


def audit_proposal(review: Review, actor: Actor) -> None:
    about = {"name": review.name, "template": review.summary, "requester": review.requester}
    more = {"requester_is_verified": review.requester_is_verified, "server": review.server}
    given = {name: value for name, value in more.items() if value}
    audit.about(review, "review.proposed", actor, agent=review.agent.name, **about, **given)


def _with_a_person(review: Review, verdict: Verdict, also_asked: list[Requirement]) -> Verdict:
    """Ask whoever the rules name, and whoever the review before this one needed."""
    if verdict.outcome == "deny":
        return verdict
    earlier = review.follows
    held = earlier.required if earlier and not earlier.automatic else []
    named = verdict.rules if verdict.outcome == "review" else verdict.instead
    asking = [each for each in named if not each.is_default]
    if review.revises and not (asking or held):
        held = review.revises.required
    is_unruled = verdict.rules == [DEFAULT]
    required = kept(held, asking) or [DEFAULT if is_unruled else verdicts.fallback_for(review)]
    asked = {r.person: r for r in (*also_asked, *required) if r.person}
    return Verdict("review", [*(each for each in required if not each.person), *asked.values()])


def add_revision(review: Review, unmasked: Json, evidence: JsonObject) -> None:
    """Save the review with this as its current content."""
    _draft_revision(review, unmasked, evidence)
    _save_revision(review)
    review.forget("all_revisions")


def _draft_revision(review: Review, unmasked: Json, evidence: JsonObject) -> None:
    content, hidden = _masked(review, unmasked)
    index(review, content)
    payment = None if review.is_question else previews.payment_in(content, review.schema)
    review.payment = payment and payment.stored()
    review.amount = float(payment.amount) if payment else 0
    set_key(review, content)
    review.current = Revision(
        review=review,
        number=review.revision,
        content=content,
        secrets=hidden,
        evidence=evidence,
        digest=digest(content),
    )


def _save_revision(review: Review) -> None:
    if review.revision == 1:
        review.save(force_insert=True)
    else:
        review.update("revision", "words", "amount", "payment", "duplicate_recipe", "duplicate_key")
    keys = search.mentions_in(review.args)
    review.current.content = share_arguments(review.run, review.args)
    review.current.save(force_insert=True)
    Mention.objects.bulk_create(Mention(review=review, key=key) for key in keys)


def index(review: Review, content: Json) -> None:
    """Set what it can be found by."""
    with written_for(ENGLISH):
        about = f"{review.title_for(content)} {review.name} {review.agent.name} {review.requester}"
    schema = None if review.is_question else review.schema
    earlier = [each.content for each in review.all_revisions] if review.revision > 1 else []
    amounts = (search.amounts_in(each, schema) for each in [content, *earlier[:5]])
    about = " ".join([about, *dict.fromkeys(chain.from_iterable(amounts))])
    review.words = search.words_of(about, content, schema)


def _masked(review: Review, content: Json) -> tuple[Json, secrets.Hidden]:
    if review.is_question:
        shown = secrets.redacted(content, review.run.secrets if review.run else ())
        return shown, [] if shown == content else [[[], content]]
    if review.run is None:
        return secrets.split(content, review.schema)
    redaction.learn(review.run, secrets.found_in(content, review.schema))
    return secrets.split(content, review.schema, review.run.secrets)


def _obey(review: Review, verdict: Verdict) -> None:
    # A fork repeats what may have been done already, and only a person can tell.
    is_fork = review.run is not None and review.run.parent_id is not None
    if verdict.outcome in ("allow", "run") and (
        is_fork or DecisionType.APPROVE not in review.allowed
    ):
        verdict = Verdict("review", list(verdict.instead or [DEFAULT]))
    if verdict.outcome == "allow":
        verdict = _unless_held_back(review, verdict)
    if verdict.outcome == "review" and review.run and is_fork:
        inherited = forks.inherited_requirements(review.run)
        # "Any reviewer" adds nothing beside the people whom the original needed.
        own = [each for each in verdict.rules if not (inherited and each == DEFAULT)]
        verdict = Verdict("review", verdicts.with_inherited(own, inherited))
    verdicts.audit_verdict(review, verdict, WORKER)
    if verdict.outcome == "review":
        verdicts.require(review, verdict.rules, is_new=True)
        return events.review_opened(review)
    review.was_just_allowed = True
    review.update(automatic=True, requirements=[each.written() for each in verdict.rules])
    if verdict.outcome == "deny":
        return automatic.deny(review, verdict.rules[0])
    return automatic.allow(review, verdict.rules[0].name if verdict.rules else "")


def _unless_held_back(review: Review, verdict: Verdict) -> Verdict:
    """A warning keeps every `allow` from releasing a call, and so may a feature.

    A feature's `why_not` takes one rule away, and its `hold` sends the call to people.
    """
    if forbids_allowing(review):
        return _held(
            review, MessageCode.NOT_ALLOWED, verdict.instead or [verdicts.fallback_for(review)]
        )
    # Those who would be asked if there were no such rule.
    usual = verdict.instead or [DEFAULT if review.needs_person else verdicts.fallback_for(review)]
    checks = offered("allowing", "why_not")
    reasons = [[*filter(None, (check(review, rule) for check in checks))] for rule in verdict.rules]
    if not (rules := [rule for rule, why in zip(verdict.rules, reasons, strict=True) if not why]):
        return _held(review, reasons[0][0], usual)
    for hold in offered("allowing", "hold"):
        if (why := hold(review, rules)) or review.spot_check:
            return _held(review, why, usual)
    return Verdict("allow", rules)


def _held(review: Review, why: MessageCode | None, people: Sequence[Requirement]) -> Verdict:
    if why and why.coded() not in review.notices:
        review.update(notices=[*review.notices, why.coded()])
    return Verdict("review", list(people))


def schema_for(agent: Agent, request: Request) -> JsonObject | None:
    """An action that brings no schema gets its tool's, or one that keeps its JSON types."""
    if request.schema is not None or request.kind == ReviewKind.QUESTION:
        return request.schema
    declared: JsonObject | None = agent.tools.get(request.name)
    if declared and validation.fits(request.content, declared):
        return declared
    inferred = schemas.infer(request.content)
    if secrets.has_secrets(declared):  # A secret stays one in a call that is not valid.
        fields = schemas.outlined_fields(declared)
        inferred["properties"] |= {n: f for n, f in fields.items() if secrets.has_secrets(f)}
    return inferred


@prepared_first
def _calls(run_id: UUID, key: str) -> QuerySet[StepCall]:
    return StepCall.objects.filter(run=run_id, key=key)


@prepared
def _counted(run_id: UUID) -> QuerySet[Review, send_backs.Earlier]:
    uncounted = Q(status=ReviewStatus.WITHDRAWN) | Q(automatic=True, pause__dialect="")
    counted = Review.objects.filter(run=run_id).exclude(uncounted).order_by("created_at")
    return counted.values_list("id", "name", "sent_back", "revises")
