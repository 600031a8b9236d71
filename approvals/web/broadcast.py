"""What each open page is told of a change. A list is drawn once for all who see the same one."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.template.loader import render_to_string

from approvals.accounts.actors import Actor
from approvals.accounts.localization import localized
from approvals.reviews.audience import heard_by, inbox_kinds, pending_twins, signed_in
from approvals.web.forms.filters import InboxForm
from approvals.web.locale import habits_of
from approvals.web.queue import queue_context, shown_count
from sayso_client.shared.values import dumps

logger = logging.getLogger(__name__)

LOOK_AGAIN = dumps({"changed": []})
_SECONDS_TO_DRAW = 0.25
"""Pages whose list is not drawn by then are only told what changed, and fetch themselves."""


@dataclass(frozen=True, eq=False)
class Page:
    request: ASGIRequest
    """The one that opened its socket."""

    @property
    def session_key(self) -> str:
        return self.request.COOKIES.get(settings.SESSION_COOKIE_NAME, "").replace("\0", "")

    @property
    def has_list(self) -> bool:
        """Whether it shows the top of "For me", unfiltered."""
        return str(self.request.META["QUERY_STRING"]) == "list"


def messages_for(pages: Collection[Page], topics: Collection[str] | None) -> dict[Page, str]:
    """Give each page's message, or an empty one. With no topics, anything may have changed.

    Sessions are read afresh, and a page whose session has ended is left out.
    """
    actors = signed_in({page.session_key for page in pages})
    pages = [page for page in pages if page.session_key in actors]
    if topics is None:
        return dict.fromkeys(pages, LOOK_AGAIN)
    heard = heard_by(actors, {*topics, *pending_twins(topics)})
    news, deadline = dict.fromkeys(pages, ""), time.monotonic() + _SECONDS_TO_DRAW
    for alike in _grouped([page for page in pages if heard[page.session_key]], actors):
        first, written = alike[0], "{}"
        try:
            if time.monotonic() < deadline:
                written = dumps(_parts(first, actors[first.session_key]))
        except Exception:
            logger.warning("A list could not be drawn for the pages that show it.", exc_info=True)
        for page in alike:
            news[page] = f'{{"changed": {dumps(heard[page.session_key])}, "parts": {written}}}'
    return news


def _grouped(pages: list[Page], actors: Mapping[str, Actor]) -> list[list[Page]]:
    """Put together the pages whose parts would be the same, the largest group first."""
    kinds, groups = inbox_kinds(actors) if pages else {}, defaultdict(list)
    for page in pages:
        habits = page.has_list and habits_of(actors[page.session_key].user, page.request)
        groups[kinds[page.session_key], habits].append(page)
    return sorted(groups.values(), key=len, reverse=True)


def _parts(page: Page, actor: Actor) -> dict[str, str]:
    """Give the insides of elements, by their ids."""
    parts = {"inbox-count": shown_count(actor)}
    if page.has_list:
        with localized(*habits_of(actor.user, page.request)):
            context = queue_context(actor, InboxForm({}))
            parts["queue"] = render_to_string("approvals/inbox/queue.html", context)
    return parts
