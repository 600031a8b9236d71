"""What an erasure has found, as its page and its command list it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.domain import visible
from approvals.features.erasure.searching import Findings, Topic
from approvals.models import Review, Run
from approvals.web.labels import status_word
from approvals.web.run_titles import headline

MOST_NAMED = 200


@dataclass(frozen=True)
class Line:
    words: str
    url: str = ""


def left_alone(found: Findings) -> dict[str, list[Line]]:
    """By the reason why."""
    unsearchable = [
        Line(visible.flat(name) or _("a file"), review.get_absolute_url())
        for name, review in found.unsearchable
    ]
    if count := found.other_unsearchable:
        words = ngettext("{count} file of other requests", "{count} files of other requests", count)
        unsearchable.append(Line(words.format(count=count)))
    reasons = {
        _("Unfinished work. Erase again once it has ended"): lines_for(found.unfinished),
        _("Files that cannot be searched, such as scans"): unsearchable,
        _("Settings and accounts. Change these yourself"): [*map(Line, found.not_ours_to_change)],
    }
    return {reason: lines for reason, lines in reasons.items() if lines}


def lines_for(topics: set[Topic]) -> list[Line]:
    some = sorted(topics)[:MOST_NAMED]
    rows: list[Run | Review] = [
        *Run.objects.filter(pk__in=some),
        *Review.objects.filter(pk__in=some),
    ]
    lines = [
        Line(
            f"{headline(row) if isinstance(row, Run) else row.title} · {row.agent.name} · "
            f"{status_word('waiting' if row.status == 'pending' else row.status)}",
            row.get_absolute_url(),
        )
        for row in sorted(rows, key=lambda row: row.created_at)
    ]
    more = len(topics) - len(some)
    return lines + [Line(_("and {count} more").format(count=more))] * bool(more)
