"""Sentences that are stored, and that agents read, in English. They are translated when shown."""

import re
from enum import StrEnum

from approvals.domain.language import gettext, gettext_noop


class Remark(StrEnum):
    # Above a review.
    REOPENED = gettext_noop("An approval stopped counting before this ran, so it is asked again.")
    QUESTION_CHANGED = gettext_noop(
        "The question changed after it was answered, so the earlier answer was not used."
    )
    STARTED_BEFORE = gettext_noop(
        "This step of the agent has already started this action once: {title}."
    )
    DIFFERS = gettext_noop(
        "This differs from what was approved earlier, which has not run: {title}."
    )
    FORK = gettext_noop("This run is a fork. The original has done nothing irreversible so far.")
    FORK_AFTER = gettext_noop(
        "This run is a fork. The original, or another fork, already did this: {titles}."
    )
    FORKED = gettext_noop("A fork of this run already did this: {titles}.")

    # Why it was rejected.
    EXPIRED = gettext_noop("It expired before anyone decided.")
    WRONG_DETAILS = gettext_noop("The details are wrong.")
    ALREADY_DONE = gettext_noop("This has already been done.")
    AGAINST_POLICY = gettext_noop("It is against our policy.")
    TOO_LITTLE_KNOWN = gettext_noop("More information is needed.")

    # Why an outcome is unknown, or a run failed.
    ENTERED_AGAIN = gettext_noop("The step was entered again before it had reported back.")
    SERVER_STOPPED = gettext_noop("The server stopped while this step was running.")
    OUT_OF_TIME = gettext_noop("The step had not reported back when its time ran out.")
    UNREPORTED = gettext_noop("The agent claimed this and has not said how it went.")
    UNANSWERABLE = gettext_noop("The agent paused, but not on anything that a person can answer.")
    TOO_MANY_REVIEWS = gettext_noop(
        "The run reached its limit of {count} reviews (SAYSO_MAX_REVIEWS)."
    )
    TAMPERED = gettext_noop(
        "The stored arguments are not the ones that were approved, so the step was not run."
    )

    # Why a condition could not be checked.
    NO_FIELD = gettext_noop("there is no field {name}")
    MIXED_TYPES = gettext_noop("it compares values of different types")
    NOT_TRUE_OR_FALSE = gettext_noop("it gave something other than true or false")


def _pattern(remark: Remark) -> re.Pattern[str]:
    """A placeholder may hold full stops, so it runs on to the end or to the next remark."""
    body = re.escape(remark).replace(r"\{count\}", r"(?P<count>\d+)")
    body, open_ended = re.subn(r"\\{(\w+)\\}", r"(?P<\1>.+?)", body)
    openings = "|".join(re.escape(each.partition("{")[0]) for each in Remark)
    return re.compile(rf"( ?){body}(?=\Z| (?:{openings if open_ended else ''}))")


_PATTERNS = {remark: _pattern(remark) for remark in Remark}


def translated(text: str) -> str:
    """Translate the remarks that the text starts with. Anyone else's words stay as they are."""
    done, position = [], 0
    while found := _remark_at(text, position):
        remark, match = found
        done.append(match[1] + gettext(remark).format(**match.groupdict()))
        position = match.end()
    return "".join(done) + text[position:]


def _remark_at(text: str, position: int) -> tuple[Remark, re.Match[str]] | None:
    for remark, pattern in _PATTERNS.items():
        if match := pattern.match(text, position):
            return remark, match
    return None
