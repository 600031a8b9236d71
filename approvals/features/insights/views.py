"""Charts of the queue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from approvals.accounts.actors import Actor
from approvals.features.insights.decisions import add_disputes, reviewers
from approvals.features.insights.queries import Shares, insights
from approvals.web.labels import duration, number
from approvals.web.pages import page

_PERIODS = ("7", "30", "90")
_OUTCOMES = ("approved", "edited", "rejected", "sent_back")


@dataclass(frozen=True)
class Bar:
    """Its place is in percentages, as text, so that no language writes it with a comma."""

    label: object
    words: str
    start: str
    width: str
    top: str = ""
    height: str = ""


@require_safe
@page
def charts(request: HttpRequest, actor: Actor) -> HttpResponse:
    days = request.GET["days"] if request.GET.get("days") in _PERIODS else _PERIODS[1]
    found = insights(actor, days=int(days))
    waits = {day: wait.total_seconds() if wait else 0 for day, wait in found.waits.items()}
    add_disputes(actor, found.start, found.actions)
    context = {
        "reviewers": reviewers(actor, found.start),
        "sees_everyone": actor.reads_all,
        "days": days,
        "periods": _PERIODS,
        "found": found,
        "waiting": list(found.backlog.values())[-1],
        "charts": [
            _chart(_("Waiting at the end of each day"), found.backlog, number),
            _chart(_("Median time to a decision"), waits, lambda s: duration(s) if s else "\u2013"),
        ],
        "actions": [(each, _stack(each)) for each in found.actions],
    }
    return render(request, "approvals/insights.html", context)


def _chart(
    title: str, values: Mapping[date, float], show: Callable[[float], str]
) -> dict[str, object]:
    most, step = max(values.values()), 100 / len(values)
    bars = []
    for index, (day, value) in enumerate(values.items()):
        height = max(100 * value / most, 1.5) if value else 0
        place = _percentages((index + 0.12) * step, 0.76 * step, 100 - height, height)
        bars.append(Bar(day, show(value), *place))
    return {"title": title, "bars": bars, "most": show(most)}


def _stack(shares: Shares) -> list[Bar]:
    bars, start = [], 0.0
    for outcome in _OUTCOMES:
        width = 100 * shares.counts[outcome] / shares.total
        bars.append(Bar(outcome, f"{width:.0f}%", *_percentages(start, width)))
        start += width
    return bars


def _percentages(*values: float) -> list[str]:
    return [f"{value:.2f}%" for value in values]
