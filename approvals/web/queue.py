"""The rows of the inbox, and the number on its link."""

from typing import Any

from django.urls import reverse

from approvals.accounts.actors import Actor
from approvals.evidence.findings import warned_among
from approvals.models.reviews import details
from approvals.reviews.effects.queries import unknown_for
from approvals.reviews.inbox import MOST_COUNTED, count_waiting, listing
from approvals.web.forms.filters import InboxForm

_UNKNOWN_SHOWN = 50


def queue_context(actor: Actor, form: InboxForm, cursor: str | None = None) -> dict[str, Any]:
    home, is_mine = reverse("approvals:inbox"), form.selection.view == "mine"
    listed = listing(actor, form.selection, cursor)
    unknown = unknown_for(actor).prefetch_related(*details("review__")).order_by("created_at")
    return {
        "filters": form,
        "page": listed,
        "warned": warned_among(listed.items),
        "is_auditor": actor.is_auditor,
        "may_select": not actor.is_auditor,
        "unknown": unknown[:_UNKNOWN_SHOWN] if is_mine and not cursor else [],
        "list_query": form.query(cursor=cursor),
        "first_page": cursor and home + form.query(),
        "next_page": listed.next and home + form.query(cursor=listed.next),
        "cleared": home + ("" if is_mine else f"?view={form.selection.view}"),
    }


def shown_count(actor: Actor) -> str:
    count = count_waiting(actor)
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")
