"""The search and filters of the list of runs, which live in the address."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.domain.summaries import humanize
from approvals.models import Agent
from approvals.web.forms.periods import PeriodFilter

_ANY = ("", _("Any"))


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
