"""Messages in Block Kit. Every text is `plain_text`, so none becomes a link or a mention."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.domain import summaries
from approvals.domain.errors import Refusal
from approvals.domain.message_codes import translated
from approvals.domain.states import DecisionType
from approvals.features.slack.offers import Offer, Row, escaped
from approvals.models import Review
from approvals.notifications.links import absolute_url
from approvals.policy.sentences import people_by_stage
from approvals.reviews.decisions.progress import progress_of
from approvals.reviews.decisions.services import require_possible
from approvals.templatetags.approvals import byline
from approvals.web import statuses
from approvals.web.forms.decisions import DecisionDraft
from approvals.web.labels import status_word
from approvals.web.prospects import prospect_of
from sayso_client.shared.language import all_of
from sayso_client.shared.values import JsonObject, dumps

LISTED = 15
"""In a digest."""
_SHORT = 80


def plain(text: str, most: int = 3_000) -> JsonObject:
    """It is cut at `most`, which `Offer` has made sure that no value reaches."""
    shown = escaped(text) if text.strip() else f"“{text}”"
    if len(shown) > most:
        cut = shown[: most - 1]
        shown = (cut.rpartition("&")[0] if "&" in cut[-4:] else cut) + "…"
    return {"type": "plain_text", "text": shown, "emoji": False}


def section(text: str) -> JsonObject:
    return {"type": "section", "text": plain(text), "expand": True}


def aside(text: str) -> JsonObject:
    return {"type": "context", "elements": [plain(text, 2_000)]}


def for_request(offer: Offer, *, is_their_turn: bool) -> list[JsonObject]:
    review = offer.review
    blocks = [{"type": "header", "text": plain(review.title, 150)}]
    if not offer.titles_only:
        blocks += [aside(byline(review)), *_values(offer.rows)]
    page = _link(_("Open in Sayso"), review.get_absolute_url())
    if not review.is_pending:
        return [*blocks, *_actions(page), section(outcome_of(review, bare=offer.titles_only))]
    stages = [] if offer.titles_only or review.is_change else people_by_stage(progress_of(review))
    if needed := _(", then ").join(map(all_of, stages)):
        blocks.append(aside(_("Waiting for {people}.").format(people=needed)))
    if not is_their_turn:
        return [*blocks, *_actions(page)]
    if offer.why_not_here:
        blocks.append(section(f"{offer.why_not_here} {_('Open it in Sayso to decide.')}"))
    return [*blocks, *_actions([*_buttons(offer), *page])]


def for_digest(reviews: Sequence[Review], count: int, waiting: int) -> list[JsonObject]:
    heading = ngettext("{count} request needs you", "{count} requests need you", waiting)
    blocks = [{"type": "header", "text": plain(heading.format(count=waiting or count), 150)}]
    for review in reviews:
        line = section(f"{review.title}\n{outcome_of(review, bare=True)}")
        link = _link(_("Open"), review.get_absolute_url())
        blocks.append(line | {"accessory": link[0]} if link else line)
    if count > len(reviews):
        blocks.append(aside(_("and {count} more").format(count=count - len(reviews))))
    blocks += _actions(_link(_("Inbox"), reverse("approvals:inbox")))
    return blocks if waiting else [*blocks[1:], section(_("None of these needs you any more."))]


def reason_modal(review: Review, metadata: str) -> JsonObject:
    box = {"type": "plain_text_input", "action_id": "reason", "multiline": True, "max_length": 3000}
    ends = [aside(_("Rejecting ends the run. Nothing after this step happens."))] * review.ends_run
    return {
        "type": "modal",
        "callback_id": "reject",
        "private_metadata": metadata,
        "title": plain(_("Reject"), 24),
        "submit": plain(_("Reject"), 24),
        "close": plain(_("Back"), 24),
        "blocks": [
            section(review.title),
            {"type": "input", "block_id": "reason", "label": plain(_("Reason")), "element": box},
            *ends,
        ],
    }


def outcome_of(review: Review, *, bare: bool) -> str:
    style, words = statuses.of_review(review)
    words = words or status_word(style)
    if style != review.status and review.is_given:
        words = f"{status_word(review.status)} · {words}"
    reason = "" if bare else review.why_not_run or translated(review.refusal or "")
    return f"{words}: {reason}" if reason else words


def _values(rows: Sequence[Row]) -> Iterator[JsonObject]:
    """A label never shares a text with a value, whose lines could otherwise pass for labels."""
    for is_short, run in groupby(rows, lambda row: len(row[1]) <= _SHORT and "\n" not in row[1]):
        if not is_short:
            yield from (block for label, value in run for block in (aside(label), section(value)))
            continue
        fields = [plain(text) for row in run for text in row]
        for start in range(0, len(fields), 10):
            yield {"type": "section", "fields": fields[start : start + 10]}


def _buttons(offer: Offer) -> Iterator[JsonObject]:
    review, shown = offer.review, f"{offer.review.id}:{offer.review.revision}"
    if not offer.why_not_here and review.is_question:
        for number, choice in enumerate(offer.choices):
            sends = f"{_('The agent will receive exactly')} {dumps(choice.value)}"
            button = _button(f"answer-{number}", choice.label, f"{shown}:{choice.key}")
            yield button | _confirm(choice.label, sends, _("Send answer"))
    elif not offer.why_not_here:
        draft = DecisionDraft.of(review, {"type": DecisionType.APPROVE})
        label, prospect = draft.approve_label, prospect_of(offer.actor, draft)
        if label == _("Approve"):
            label = f"{label}: {summaries.humanize(review.name)}"
        follows = f"{prospect.words if prospect else ''}\n{review.title}".strip()
        button = _button("approve", label, shown) | {"style": "primary"}
        yield button | _confirm(label, follows, _("Approve"))
    with suppress(Refusal):
        require_possible(offer.actor, review, review.revision, DecisionType.REJECT)
        yield _button("reject", _("Reject"), shown) | {"style": "danger"}


def _button(action: str, label: str, value: str) -> JsonObject:
    return {"type": "button", "action_id": action, "text": plain(label, 75), "value": value}


def _confirm(title: str, text: str, yes: str) -> JsonObject:
    parts = {
        "title": (title, 100),
        "text": (text, 300),
        "confirm": (yes, 30),
        "deny": (_("Back"), 30),
    }
    return {"confirm": {name: plain(*part) for name, part in parts.items()}}


def _link(label: str, path: str) -> list[JsonObject]:
    """Slack refuses a whole message for an address that has no host."""
    button = {"type": "button", "action_id": "open", "text": plain(label, 75)}
    return [button | {"url": url}] if "://" in (url := absolute_url(path)) else []


def _actions(buttons: list[JsonObject]) -> list[JsonObject]:
    return [{"type": "actions", "elements": buttons}] * bool(buttons)
