"""The search, filters and order of the inbox and of the runs, which live in the address."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.domain.summaries import humanize
from approvals.reviews.inbox import Selection
from approvals.web.forms.periods import PeriodFilter
from approvals.web.forms.plain import PlainForm
from approvals.web.labels import STATUS_WORDS

_ANY = ("", _("Any"))
_FILTERS = ("agent", "action", "status", "since", "until", "sort")


def _statuses(*names: str) -> list[tuple[str, Any]]:
    return [(name, STATUS_WORDS[name]) for name in names]


class ListFilter(PlainForm):
    q = forms.CharField(required=False, max_length=200)
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.Select)

    def __init__(self, data: Any) -> None:
        super().__init__(data, auto_id="filter-%s")
        self.is_valid()  # A filter that cannot be read shows its error, and the others apply.
        self.given = {name: value for name, value in self.cleaned_data.items() if value}

    def offer(self, name: str, options: Iterable[str]) -> None:
        """Fill a menu. What the address asks for is always in it."""
        listed = sorted({*options, self.given.get(name, "")} - {""})
        self.fields[name].widget.choices = [_ANY, *((each, humanize(each)) for each in listed)]

    @property
    def filter_count(self) -> int:
        return len(self.given.keys() & set(_FILTERS))


class InboxForm(ListFilter):
    field_order = ["view"]

    view = forms.ChoiceField(required=False, choices=[(v, v) for v in ("mine", "all", "decided")])
    action = forms.CharField(label=_("Action"), required=False, widget=forms.Select)
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            _ANY,
            ("pending", _("Waiting")),
            *_statuses("approved", "rejected", "answered", "expired", "withdrawn"),
        ],
    )
    since = forms.DateField(
        label=_("Asked from"), required=False, widget=forms.DateInput({"type": "date"})
    )
    until = forms.DateField(
        label=_("Asked until"), required=False, widget=forms.DateInput({"type": "date"})
    )
    sort = forms.ChoiceField(
        label=_("Order"),
        required=False,
        choices=[
            ("", _("Usual")),
            ("oldest", _("Oldest first")),
            ("newest", _("Newest first")),
            ("deadline", _("Nearest deadline")),
            ("amount", _("Largest amount")),
        ],
    )

    @cached_property
    def selection(self) -> Selection:
        return Selection(**self.given)

    def filters(self) -> list[forms.BoundField]:
        return [
            self[name] for name in _FILTERS if (name, self.selection.view) != ("status", "mine")
        ]

    @property
    def shows_status(self) -> bool:
        return self.selection.view != "mine"

    @property
    def is_narrowed(self) -> bool:
        return bool(self.given.keys() - {"view", "sort"})

    def query(self, **more: object) -> str:
        """Give this selection as the end of an address."""
        given = {name: value for name, value in {**self.given, **more}.items() if value}
        return f"?{urlencode(given)}" if given else ""


class RunFilter(ListFilter, PeriodFilter):
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            _ANY,
            *_statuses("waiting", "running", "queued"),
            *_statuses("succeeded", "rejected", "failed", "cancelled"),
        ],
    )
