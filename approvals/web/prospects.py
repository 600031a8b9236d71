"""What a click on Approve will do, said before it is made."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _

from approvals.accounts.actors import Actor
from approvals.domain.errors import Invalid, Refusal
from approvals.domain.states import ANSWERS, VOTES, DecisionType, Factor
from approvals.models import Decision, Review
from approvals.policy.quorum import Progress
from approvals.policy.sentences import people_by_stage
from approvals.reviews.agents.queries import is_paused
from approvals.reviews.decisions import eligibility
from approvals.reviews.decisions.deadlocks import could_be_approved
from approvals.reviews.decisions.edits import changes_payload, judge_answer, judge_edit
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.decisions.services import seat_for
from approvals.web.forms.decisions import DecisionDraft
from sayso_client.shared.language import all_of
from sayso_client.shared.values import is_same


@dataclass(frozen=True)
class Prospect:
    words: str
    is_refusal: bool = False


def prospect_of(actor: Actor, draft: DecisionDraft) -> Prospect | None:
    review = draft.review
    if not review.is_pending or (draft.kind == DecisionType.EDIT and not draft.is_readable):
        return None
    is_vote = draft.effective_kind in (ANSWERS if review.is_question else VOTES)
    if not (is_vote and eligibility.may_decide(actor, review)):
        return None
    try:
        return Prospect(" ".join(_sentences(actor, draft)))
    except Invalid as invalid:
        return Prospect(" ".join(each.message for each in invalid.problems), is_refusal=True)
    except Refusal:
        return None


def _sentences(actor: Actor, draft: DecisionDraft) -> Iterator[str]:
    """Count the vote as the service would, and raise what it would."""
    review = draft.review
    answer = draft.content if draft.kind == DecisionType.RESPOND else review.earlier_answer
    is_known = review.is_question and (draft.is_readable or draft.kind == DecisionType.REUSE)
    is_new_answer = is_known and not (review.votes and is_same(answer, review.answer))
    seat = seat_for(actor, review, draft.effective_kind)
    required, votes, factor = review.required, review.votes, seat.factor
    if draft.effective_kind == DecisionType.EDIT:
        required, votes = judge_edit(review, draft.content).required, []
    elif is_new_answer:
        required, votes = judge_answer(review, answer), []
    elif review.is_question and votes:  # To give the answer that stands is to approve it.
        progress = progress_of(review)
        if actor.user in review.voters and progress.needed and not seat.helps:
            yield str(eligibility.already_voted(review))
            return
        seat = eligibility.seat_to_approve(actor, review, progress)
    if not votes:
        seat = eligibility.seat_after_edit(actor, review, seat, Progress(required, []))
    vote = Decision(
        user=actor.user,
        on_behalf_of=seat.principal,
        stage=seat.stage,
        confirmed_with=Factor.PASSKEY,
    )
    after = progress_of(review, required, [*votes, vote])
    if seat.principal:
        yield _("You approve for {name}.").format(name=seat.principal.get_username())
    if is_new_answer and required != review.required and changes_payload(review, answer):
        yield _("This answer changes what was asked, so every rule of the step applies.")
    if is_new_answer and review.votes:
        yield _("This is another answer, so the earlier ones stop counting.")
    if after.needed and not (seat.helps or review.is_question):
        yield _("Your approval will not count towards what the rules ask.")
    yield _what_follows(review, after)
    if required != review.required and not could_be_approved(review, after):
        yield _("There are not enough people for that, so it would wait for good.")
    if factor or seat.factor:
        yield _("You will be asked to confirm that it is you.")


def _what_follows(review: Review, after: Progress) -> str:
    if stages := [all_of(each) for each in people_by_stage(after)]:
        return _("After you, this still needs {people}.").format(people=_(", then ").join(stages))
    if review.is_question and not is_paused(review.agent):
        return _("Nobody else is needed. The agent goes on as soon as you answer.")
    if is_paused(review.agent):
        return _("Nobody else is needed. It runs once an admin unpauses the agent.")
    if review.is_for_a_step and review.pause.batch_size == 1:
        return _("Nobody else is needed. This runs as soon as you approve.")
    return _("Nobody else is needed. Your approval releases this.")
