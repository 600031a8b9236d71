"""Sayso's own sentences. A notice is stored by a member's name, so never rename one.

An error or a reason may be anyone's words, and agents read it, so there a remark is in English.
"""

from collections.abc import Iterable
from enum import StrEnum

from sayso_client.shared.language import gettext, gettext_noop

Coded = dict[str, str]
"""A remark's `code`, and its parameters."""


class MessageCode(StrEnum):
    # Above a review.
    REOPENED = gettext_noop("An approval stopped counting before this ran, so it is asked again.")
    WARNED_LATE = gettext_noop("This is asked again, because it was decided before this was known:")
    QUESTION_CHANGED = gettext_noop(
        "The question changed after it was answered, so the earlier answer was not used."
    )
    STARTED_BEFORE = gettext_noop(
        "This step of the agent has already started this action once: {title}."
    )
    RUNS_AGAIN = gettext_noop(
        "The step “{step}” has already gone on from an earlier answer. Going on from here, even "
        "with a no, runs it again from its start, so whatever it did after that answer happens "
        "again. Only stopping the run prevents that."
    )
    RUNS_AGAIN_AROUND = gettext_noop(
        "This is part of the step “{step}”, which can only go on by running again from its start. "
        "Whatever else it did after its answer, such as a payment, then happens a second time. "
        "If that would do harm, or you do not know, stop here."
    )
    RAN_ONCE = gettext_noop(
        "This step has already run once on an earlier answer, and then failed. It may have acted. "
        "Answering runs it again."
    )
    OUTPUT_LOST = gettext_noop(
        "The step “{step}” has already run, or may have, but its output was lost, so the agent "
        "does not know that. Approving runs the step below, even if edited. If that would repeat "
        "the work, or goes against an earlier answer, reject it or change what it does."
    )
    RAN_IN_THIS_THREAD = gettext_noop(
        "The step “{step}” ran on an earlier answer in this conversation, and may have acted "
        "before it was cut short. Answering runs it again."
    )
    PAUSE_CAUGHT = gettext_noop(
        "The agent's code caught this pause and went on, so it may have acted without waiting. "
        "Its output was dropped."
    )
    STARTED_ANOTHER = gettext_noop(
        "This step has already done another action: {title}. Check that this one is wanted as well."
    )
    ASKED_ANOTHER = gettext_noop("This step has also asked for another action: {title}.")
    SENT_BACK_BEFORE = gettext_noop(
        "An earlier call of this step was sent back, so a person looks at each one after it."
    )
    DIFFERS = gettext_noop(
        "This differs from what was approved earlier, which has not run: {title}."
    )
    STEP_CHANGED = gettext_noop("The agent's code for this step has changed since it was asked.")
    DESCRIBED = gettext_noop(
        "An admin has described this question, so it is now asked as an approval."
    )
    STEP_GONE = gettext_noop("The agent no longer has this step, so it cannot run.")
    STALE = gettext_noop("The approval was not used in time, so it is asked again.")
    TIGHTENED = gettext_noop("A rule became stricter before this had started, so it needs more.")
    NOT_ALLOWED = gettext_noop("A rule would have allowed this, but no rule passes such a warning.")
    TOOL_CHANGED = gettext_noop(
        "The server has changed what it says of this tool. No rule allows it until an admin has "
        "accepted that."
    )
    OTHER_SERVER = gettext_noop(
        "A rule allows a tool of this name, but several servers have one, and it does not say "
        "that it means this server's."
    )
    NEVER_HEARD = gettext_noop(
        "The same call was started more than a day ago, and the agent never heard how it ended."
    )
    OVER_CAP = gettext_noop("A rule would have allowed this, but it does not fit in its daily cap.")
    FORK = gettext_noop("This run is a fork. The original has done nothing irreversible so far.")
    FORK_AFTER = gettext_noop(
        "This run is a fork. The original, or another fork, already did this: {titles}."
    )
    FORKED = gettext_noop("A fork of this run already did this: {titles}.")

    # Why it was rejected.
    EXPIRED = gettext_noop("It expired before anyone decided.")
    EXPIRED_PART_WAY = gettext_noop("It expired before all who were needed had approved.")
    WRONG_DETAILS = gettext_noop("The details are wrong.")
    ALREADY_DONE = gettext_noop("This has already been done.")
    AGAINST_POLICY = gettext_noop("It is against our policy.")
    TOO_LITTLE_KNOWN = gettext_noop("More information is needed.")

    # Why something that was approved never ran.
    REPLACED = gettext_noop("The call changed before it ran, so it was asked again.")
    FORBIDDEN_SINCE = gettext_noop("A rule forbade it before it started.")
    RUN_ENDED = gettext_noop("The run ended before it got there.")
    LAPSED = gettext_noop("The agent did not come back for it within 24 hours.")
    WENT_ON = gettext_noop("The agent went on without it.")

    # Why an outcome is unknown, or a run failed.
    ENTERED_AGAIN = gettext_noop("The step was entered again before it had reported back.")
    SERVER_STOPPED = gettext_noop("The server stopped while this step was running.")
    CUT_SHORT = gettext_noop("The step had started, and stopped before it had finished.")
    FORBIDDEN_PART_WAY = gettext_noop("A rule forbade it while it was paused part-way.")
    OUT_OF_TIME = gettext_noop("The step had not reported back when its time ran out.")
    UNREPORTED = gettext_noop("The agent claimed this and has not said how it went.")
    KILLS_ITS_PROCESS = gettext_noop(
        "The server's process died, or froze, each of the 3 times that this run was started."
    )
    UNANSWERABLE = gettext_noop("The agent paused, but not on anything that a person can answer.")
    ANSWER_LOST = gettext_noop(
        "The step that took the answer has run, but never passed it on, so the steps after it "
        "cannot run. A new run would repeat that step, so do what is left by hand."
    )
    TOO_MANY_REVIEWS = gettext_noop(
        "The run reached its limit of {count} reviews (SAYSO_MAX_REVIEWS)."
    )
    TAMPERED = gettext_noop(
        "The stored arguments are not the ones that were approved, so the step was not run."
    )

    # Why a rule was suspended.
    CHECK_FAILED = gettext_noop("A spot check was not approved as it was proposed.")
    SCHEMA_CHANGED = gettext_noop("The step's fields have changed.")
    MODEL_CHANGED = gettext_noop("The agent is using another model.")

    # Why a condition could not be checked.
    NO_FIELD = gettext_noop("there is no field {name}")
    MIXED_TYPES = gettext_noop("it compares values of different types")
    UNCOUNTABLE = gettext_noop("an earlier call's {name} cannot be counted")
    MIXED_CURRENCIES = gettext_noop("its total would mix currencies")
    NOT_TRACED = gettext_noop("the origins of its values could not be traced")
    NOT_TRUE_OR_FALSE = gettext_noop("it gave something other than true or false")

    def coded(self, **parameters: str) -> Coded:
        return {"code": self.name, **parameters}


def worded(remarks: Iterable[Coded]) -> str:
    return " ".join(gettext(MessageCode[each["code"]]).format_map(each) for each in remarks)


def translated(text: str, *, most_reviews: int = 0) -> str:
    """Translate the remark that an error or a reason is. Anyone else's words stay as they are."""
    if text == MessageCode.TOO_MANY_REVIEWS.format(count=most_reviews):
        return gettext(MessageCode.TOO_MANY_REVIEWS).format(count=most_reviews)
    # A reviewer may have typed more after the reason that they picked.
    opening = next((each for each in MessageCode if f"{text} ".startswith(f"{each} ")), None)
    return gettext(opening) + text.removeprefix(opening) if opening else text
