"""Bringing one message in Slack up to date."""

from datetime import timedelta
from itertools import islice

from django.utils import timezone
from django.utils.translation import gettext as _
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from approvals.accounts.actors import Actor
from approvals.accounts.localization import localized_for
from approvals.db.transactions import write_transaction
from approvals.domain.states import Channel
from approvals.features.slack import blocks
from approvals.features.slack.offers import Offer
from approvals.features.slack.web_api import channel_with, code_of, note
from approvals.models import Review, SlackAccount, SlackConnection, SlackMessage
from approvals.reviews.queries import visible_reviews, waiting_for
from sayso_client.shared.values import JsonObject, digest

_GONE = ("message_not_found", "channel_not_found")
_TOO_LATE = ("edit_window_closed", "cant_update_message")
_TOO_LONG = ("msg_blocks_too_long", "msg_too_long")
_MAY_HAVE_WORKED = ("internal_error", "fatal_error")
_LONGEST_PAUSE, _MOST_PAGES = 3_600, 3


def send(slack: WebClient, message: SlackMessage, state: SlackConnection) -> None:
    """Raise if it is Slack that is in trouble, and not this one message."""
    try:
        if message.may_be_posted and not message.ts:
            _find(slack, message)
        try:
            _send(slack, message, state, is_too_long=False)
        except SlackApiError as error:
            if code_of(error) not in _TOO_LONG:
                raise
            _send(slack, message, state, is_too_long=True)
    except SlackApiError as error:
        if error.response.status_code != 200:
            raise
        note(error=code_of(error))
        put_off(message)


def put_off(message: SlackMessage) -> None:
    pause = timedelta(seconds=min(2 ** (message.failures + 1), _LONGEST_PAUSE))
    _save(message, due_at=timezone.now() + pause, failures=min(message.failures + 1, 20))


def _send(
    slack: WebClient, message: SlackMessage, state: SlackConnection, *, is_too_long: bool
) -> None:
    with localized_for(message.user):
        drawn, is_wanted = _drawn(message, state, is_too_long=is_too_long)
        # This is what a notification shows, and Slack reads it as mrkdwn, so it is Sayso's alone.
        text = _("A request in Sayso needs you.") if is_wanted else _("A request in Sayso.")
    drawn[0] = drawn[0] | {"block_id": f"{message.id}:{digest(drawn)[:16]}"}
    if not (message.ts or is_wanted):
        with write_transaction():
            message.delete()
        return
    if not message.ts:
        _post(slack, message, text, drawn)
    elif digest(drawn) != message.shown:
        _update(slack, message, text, drawn)
    with write_transaction():
        own = SlackMessage.objects.filter(pk=message.pk)
        own.update(shown=digest(drawn), failures=0)
        SlackConnection.objects.exclude(error="").update(error="")
        own.filter(due_at=message.due_at).update(due_at=None)  # Unless it has fallen behind again.


def _post(slack: WebClient, message: SlackMessage, text: str, drawn: list[JsonObject]) -> None:
    message.channel = message.channel or channel_with(slack, message.member)
    _save(message, may_be_posted=True)
    try:
        posted = slack.chat_postMessage(
            channel=message.channel, text=text, blocks=drawn, unfurl_links=False, unfurl_media=False
        )
    except SlackApiError as error:
        is_unsure = error.response.status_code >= 500 or code_of(error) in _MAY_HAVE_WORKED
        _save(message, may_be_posted=is_unsure)
        raise
    _save(message, channel=posted["channel"], ts=posted["ts"])


def _update(slack: WebClient, message: SlackMessage, text: str, drawn: list[JsonObject]) -> None:
    try:
        slack.chat_update(channel=message.channel, ts=message.ts, text=text, blocks=drawn)
    except SlackApiError as error:
        if code_of(error) in _TOO_LATE:  # It must not go on showing what is erased, or untrue.
            slack.chat_delete(channel=message.channel, ts=message.ts)
        elif code_of(error) not in _GONE:
            raise


def _find(slack: WebClient, message: SlackMessage) -> None:
    """A try whose answer was lost may have arrived. A second message would never be updated."""
    try:
        message.channel = channel = channel_with(slack, message.member)
        oldest = f"{message.created_at.timestamp() - 300:.6f}"
        pages = slack.conversations_history(channel=channel, oldest=oldest, limit=200)
        for each in (each for page in islice(pages, _MOST_PAGES) for each in page["messages"]):
            names = (block.get("block_id", "") for block in each.get("blocks", ()))
            if any(name.startswith(str(message.id)) for name in names):
                _save(message, channel=channel, ts=each["ts"])
                return
    except SlackApiError as error:
        if error.response.status_code != 200:  # Otherwise, told twice is better than not told.
            raise


def _drawn(
    message: SlackMessage, state: SlackConnection, *, is_too_long: bool
) -> tuple[list[JsonObject], bool]:
    """Give its blocks, and whether anything in it waits for its reader."""
    actor, ids = Actor(Channel.SLACK, user=message.user), message.items.values("review")
    linked = SlackAccount.objects.filter(user=message.user, member=message.member, team=state.team)
    is_theirs = message.user.is_active and linked.exists()
    waiting = waiting_for(actor).filter(pk__in=ids) if is_theirs else Review.objects.none()
    turns = set(waiting.prefetch_related(None).values_list("pk", flat=True))
    with write_transaction():
        past = message.items.filter(is_their_turn=True).exclude(review__in=turns)
        past.update(is_their_turn=False)
    seen = visible_reviews(actor).filter(pk__in=ids).order_by("created_at")
    if not (reviews := list(seen[: 1 if is_too_long else blocks.LISTED]) if is_theirs else []):
        return [blocks.section(_("You can no longer see this request here."))], False
    if message.is_digest:
        return blocks.for_digest(reviews, seen.count(), len(turns)), bool(turns)
    offer = Offer(actor, reviews[0], state.titles_only, is_too_long)
    return blocks.for_request(offer, is_their_turn=bool(turns)), bool(turns)


@write_transaction()
def _save(message: SlackMessage, **fields: object) -> None:
    vars(message).update(fields)
    message.save(update_fields=list(fields))
