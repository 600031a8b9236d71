"""The filters of the register."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.features.register.anomalies import Anomaly
from approvals.features.register.queries import Selection
from approvals.models import Agent
from approvals.web.forms.periods import PeriodFilter

ANOMALIES = {
    Anomaly.BY_REQUESTER: _("Approved by whoever asked for it"),
    Anomaly.HASTY: _("Approved within 10 seconds"),
    Anomaly.DESPITE_WARNING: _("Done despite a warning"),
    Anomaly.TRIED_AGAIN: _("Tried again after an unknown outcome"),
    Anomaly.NEVER_RAN: _("Approved, but never ran"),
    Anomaly.PAUSE_CAUGHT: _("The agent's code went on without waiting"),
}


class RegisterFilter(PeriodFilter):
    q = forms.CharField(label=_("Order, payee or reference"), required=False, max_length=200)
    agent = forms.ChoiceField(label=_("Agent"), required=False)
    person = forms.CharField(label=_("Asked or decided by"), required=False, max_length=150)
    exception = forms.ChoiceField(
        label=_("Exception"), required=False, choices=[("", _("All actions")), *ANOMALIES.items()]
    )

    field_order = ["q", "since", "until"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        agent: Any = self.fields["agent"]
        agent.choices = [("", _("Any")), *Agent.objects.values_list("name", "name")]

    @property
    def selection(self) -> Selection:
        return Selection(**self.cleaned_data)

    def in_force(self) -> list[tuple[str, str]]:
        given = self.cleaned_data | {"exception": ANOMALIES.get(self.cleaned_data["exception"])}
        return [(str(self.fields[n].label), str(value)) for n, value in given.items() if value]
