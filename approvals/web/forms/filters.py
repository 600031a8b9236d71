"""The search, filters and order of the inbox and of the runs, which live in the address."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.domain.summaries import humanize
from approvals.models import Agent
from approvals.reviews.inbox import Selection
from approvals.web.forms.periods import PeriodFilter
from approvals.web.forms.plain import PlainForm

_ANY = ("", _("Any"))
_FILTERS = ("agent", "action", "status", "since", "until", "sort")


class InboxForm(PlainForm):
    view = forms.ChoiceField(required=False, choices=[(v, v) for v in ("mine", "all", "decided")])
    q = forms.CharField(required=False, max_length=200)
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.Select)
    action = forms.CharField(label=_("Action"), required=False, widget=forms.Select)
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            _ANY,
            ("pending", _("Waiting")),
            ("approved", _("Approved")),
            ("rejected", _("Rejected")),
            ("answered", _("Answered")),
            ("expired", _("Expired")),
            ("withdrawn", _("Withdrawn")),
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

    def __init__(self, data: Any) -> None:
        super().__init__(data, auto_id="filter-%s")
        self.is_valid()  # A filter that cannot be read shows its error, and the others apply.
        self.given = {name: value for name, value in self.cleaned_data.items() if value}
        self.selection = Selection(**self.given)

    def offer(self, steps: list[tuple[str, str]]) -> None:
        for index, name in enumerate(("agent", "action")):
            options = {step[index] for step in steps} | {self.given.get(name, "")} - {""}
            self.fields[name].widget.choices = [_ANY, *((o, humanize(o)) for o in sorted(options))]

    def filters(self) -> list[forms.BoundField]:
        return [
            self[name] for name in _FILTERS if (name, self.selection.view) != ("status", "mine")
        ]

    @property
    def filter_count(self) -> int:
        return len(self.given.keys() & set(_FILTERS))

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


class RunFilter(PeriodFilter):
    q = forms.CharField(required=False, max_length=200)
    agent = forms.CharField(label=_("Agent"), required=False, widget=forms.Select)
    status = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[
            _ANY,
            ("waiting", _("Waiting")),
            ("running", _("Running")),
            ("queued", _("Queued")),
            ("succeeded", _("Succeeded")),
            ("rejected", _("Rejected")),
            ("failed", _("Failed")),
            ("cancelled", _("Cancelled")),
        ],
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data, auto_id="filter-%s")
        self.is_valid()  # A filter that cannot be read shows its error, and the others apply.
        self.given = {name: value for name, value in self.cleaned_data.items() if value}
        names = {*Agent.objects.filter(hosted=True).values_list("name", flat=True)}
        names |= {self.given.get("agent", "")} - {""}
        self.fields["agent"].widget.choices = [_ANY, *((n, humanize(n)) for n in sorted(names))]

    @property
    def filter_count(self) -> int:
        return len(self.given.keys() - {"q"})
