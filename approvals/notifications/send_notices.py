"""Telling people, by email or in a chat. A link only leads to the request: it decides nothing."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from uuid import UUID

from django.core.mail import EmailMessage, get_connection
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.accounts import people
from approvals.accounts.actors import Actor
from approvals.accounts.localization import localized_for
from approvals.conf import conf
from approvals.domain.states import Channel, EffectStatus, Notice
from approvals.domain.visible import flat
from approvals.models import Delivery, Effect, Preferences, Review
from approvals.models.reviews import details
from approvals.notifications.links import absolute_url
from approvals.notifications.outgoing import Send, Undelivered
from approvals.reviews.effects.queries import unknown_for
from approvals.reviews.queries import visible_reviews, waiting_for

_LISTED = 15
# The most urgent comes first.
_HEADINGS = {
    Notice.UNKNOWN: gettext_lazy("Outcome unknown"),
    Notice.SUSPENDED: gettext_lazy("A rule was suspended"),
    Notice.DEADLINE: gettext_lazy("Deadline near"),
    Notice.ESCALATED: gettext_lazy("Escalated to you"),
    Notice.HANDED: gettext_lazy("A colleague asks you"),
    Notice.MENTIONED: gettext_lazy("You were mentioned"),
    Notice.NEW: gettext_lazy("New request"),
}

News = list[tuple[Notice, Review]]
Others = Mapping[Notice, Iterable[Review]]
"""The reviews of which a notice is still true, where those are not the pending ones."""


def by_email(deliveries: Sequence[Delivery]) -> Send | None:
    """Who may see what is asked again now, as it may have changed since the notice was queued."""
    user = people.active().filter(pk=deliveries[0].recipient).first()
    chosen = Preferences.objects.filter(user=user).first() or Preferences()
    if not (user and (address := people.email_of(user)) and chosen.notices):
        return None
    actor, ids = Actor(Channel.WORKER, user=user), _review_ids(deliveries)
    unknown = [effect.review for effect in unknown_for(actor).filter(review__in=ids)]
    pending, seen = (rows(actor).filter(pk__in=ids) for rows in (waiting_for, visible_reviews))
    others: Others = {Notice.MENTIONED: seen, Notice.SUSPENDED: seen, Notice.UNKNOWN: unknown}
    if not (news := _news(deliveries, pending, others)):
        return None
    with localized_for(user):
        subject, body = _wording(news)
        url = absolute_url(reverse("approvals:preferences"))
        turn_off = _("To turn these notices off: {url}").format(url=url)
    headers = {"Auto-Submitted": "auto-generated"}
    message = EmailMessage(subject, f"{body}\n\n{turn_off}\n", to=[address], headers=headers)
    return partial(_mail, message)


def by_chat(deliveries: Sequence[Delivery]) -> Send | None:
    ids = _review_ids(deliveries)
    pending = Review.objects.filter(pk__in=ids, closed_at=None).prefetch_related(*details())
    unknown = Effect.objects.filter(review__in=ids, status=EffectStatus.UNKNOWN)
    news = _news(deliveries, pending, {Notice.UNKNOWN: [effect.review for effect in unknown]})
    url = conf.CHAT_URLS.get(deliveries[0].recipient)
    return partial(_post, url, *_wording(news)) if url and news else None


def _review_ids(deliveries: Sequence[Delivery]) -> list[UUID]:
    return [each.review_id for each in deliveries if each.review_id]


def _news(deliveries: Sequence[Delivery], pending: Iterable[Review], others: Others) -> News:
    """Give what is still true, with the most urgent thing to say of each review."""
    queued = {(each.event, each.review_id) for each in deliveries}
    found: dict[Review, Notice] = {}
    for notice in (each for each in _HEADINGS if any(each == event for event, _id in queued)):
        for review in sorted(others.get(notice, pending), key=lambda each: each.created_at):
            if (notice, review.pk) in queued:
                found.setdefault(review, notice)
    return [(notice, review) for review, notice in found.items()]


def _wording(news: News) -> tuple[str, str]:
    # The subject is Sayso's alone, so that no agent's text reaches a header.
    subject = ngettext("{count} request needs you", "{count} requests need you", len(news))
    entries = [
        f"{_HEADINGS[notice]}: {flat(review.title)}\n{absolute_url(review.get_absolute_url())}"
        for notice, review in news[:_LISTED]
    ]
    if len(news) > _LISTED:
        url = absolute_url(reverse("approvals:inbox"))
        entries.append(_("And {count} more: {url}").format(count=len(news) - _LISTED, url=url))
    headline = _HEADINGS[news[0][0]] if len(news) == 1 else subject.format(count=len(news))
    return f"Sayso: {headline}", "\n\n".join(entries)


def _mail(message: EmailMessage) -> str:
    with closing(get_connection()) as server:
        server.send_messages([message])
    return "Sent"


def _post(url: str, title: str, body: str) -> str:
    import apprise  # An extra.

    # An agent's text must not ping a channel or pass for a link.
    inert = body.replace("@", "@\u2060").replace("<", "\u2039").replace("](", "] (")
    chats = apprise.Apprise(url)
    for chat in chats:
        # Otherwise Apprise sends a text of any length, and Discord refuses one past 2,000.
        if chat.overflow_mode == apprise.OverflowMode.UPSTREAM:
            chat.overflow_mode = apprise.OverflowMode.SPLIT
    if not chats.notify(inert, title, body_format=apprise.NotifyFormat.TEXT):
        raise Undelivered("The chat service did not take it.")
    return "Sent"
