"""Telling people, by email or in a chat. A link only leads to the request: it decides nothing."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from uuid import UUID

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import EmailMessage, get_connection
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from approvals.domain.states import Channel, EffectStatus, Notice
from approvals.domain.visible import flat
from approvals.localization import localized
from approvals.models import Delivery, Effect, Preferences, Review
from approvals.models.reviews import details
from approvals.notifications.outgoing import Send, Undelivered
from approvals.queries.actors import Actor
from approvals.queries.effects import unknown_for
from approvals.queries.reviews import waiting_for

_LISTED = 15
# The most urgent comes first.
_HEADINGS = {
    Notice.UNKNOWN: gettext_lazy("Outcome unknown"),
    Notice.DEADLINE: gettext_lazy("Deadline near"),
    Notice.ESCALATED: gettext_lazy("Escalated to you"),
    Notice.NEW: gettext_lazy("New request"),
}

News = list[tuple[Notice, Review]]


def by_email(deliveries: Sequence[Delivery]) -> Send | None:
    """Who may see what is asked again now, as it may have changed since the notice was queued."""
    user = get_user_model().objects.filter(pk=deliveries[0].recipient, is_active=True).first()
    chosen = Preferences.objects.filter(user=user).first() or Preferences()
    if not (user and user.email and chosen.notices):
        return None
    actor, ids = Actor(Channel.WORKER, user=user), _review_ids(deliveries)
    unknown = [effect.review for effect in unknown_for(actor).filter(review__in=ids)]
    if not (news := _news(deliveries, list(waiting_for(actor).filter(pk__in=ids)), unknown)):
        return None
    with localized(chosen.language or settings.LANGUAGE_CODE, chosen.time_zone):
        subject, body = _wording(news)
        turn_off = _("To turn these notices off: {url}").format(
            url=_link(reverse("approvals:preferences"))
        )
    headers = {"Auto-Submitted": "auto-generated"}
    message = EmailMessage(subject, f"{body}\n\n{turn_off}\n", to=[user.email], headers=headers)
    return partial(_mail, message)


def by_chat(deliveries: Sequence[Delivery]) -> Send | None:
    ids = _review_ids(deliveries)
    pending = Review.objects.filter(pk__in=ids, closed_at=None).prefetch_related(*details())
    unknown = Effect.objects.filter(review__in=ids, status=EffectStatus.UNKNOWN)
    news = _news(deliveries, list(pending), [effect.review for effect in unknown])
    url = settings.SAYSO_CHAT_URLS.get(deliveries[0].recipient)
    return partial(_post, url, *_wording(news)) if url and news else None


def _review_ids(deliveries: Sequence[Delivery]) -> list[UUID]:
    return [each.review_id for each in deliveries if each.review_id]


def _news(deliveries: Sequence[Delivery], pending: list[Review], unknown: list[Review]) -> News:
    """Give what is still true, with the most urgent thing to say of each review."""
    queued = {(each.event, each.review_id) for each in deliveries}
    found: dict[Review, Notice] = {}
    for notice in _HEADINGS:
        still = unknown if notice == Notice.UNKNOWN else pending
        for review in sorted(still, key=lambda each: each.created_at):
            if (notice, review.pk) in queued:
                found.setdefault(review, notice)
    return [(notice, review) for review, notice in found.items()]


def _wording(news: News) -> tuple[str, str]:
    # The subject is Sayso's alone, so that no agent's text reaches a header.
    subject = ngettext("{count} request needs you", "{count} requests need you", len(news))
    entries = [
        f"{_HEADINGS[notice]}: {flat(review.title)}\n{_link(review.get_absolute_url())}"
        for notice, review in news[:_LISTED]
    ]
    if len(news) > _LISTED:
        rest = _("And {count} more: {url}")
        entries.append(
            rest.format(count=len(news) - _LISTED, url=_link(reverse("approvals:inbox")))
        )
    headline = _HEADINGS[news[0][0]] if len(news) == 1 else subject.format(count=len(news))
    return f"Sayso: {headline}", "\n\n".join(entries)


def _link(path: str) -> str:
    return f"{settings.SAYSO_PUBLIC_URL}{path}"


def _mail(message: EmailMessage) -> str:
    with closing(get_connection()) as server:
        server.send_messages([message])
    return "Sent"


def _post(url: str, title: str, body: str) -> str:
    import apprise  # An extra.

    # An agent's text must not ping a channel or pass for a link.
    inert = body.replace("@", "@\u2060").replace("<", "\u2039").replace("](", "] (")
    if not apprise.Apprise(url).notify(inert, title, body_format=apprise.NotifyFormat.TEXT):
        raise Undelivered("The chat service did not take it.")
    return "Sent"
