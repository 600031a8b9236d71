"""The audit page's filters."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from approvals.models import AuditEvent
from approvals.web.forms.plain import PlainForm
from approvals.web.tags import event_label


class AuditFilter(PlainForm):
    action = forms.ChoiceField(label=_("What"), required=False)
    actor = forms.CharField(label=_("Who"), required=False)
    since = forms.DateField(
        label=pgettext_lazy("date", "From"),
        required=False,
        widget=forms.DateInput({"type": "date"}),
    )
    until = forms.DateField(
        label=pgettext_lazy("date", "To"), required=False, widget=forms.DateInput({"type": "date"})
    )
    about = forms.UUIDField(required=False, widget=forms.HiddenInput)
    before = forms.IntegerField(
        required=False, min_value=1, max_value=2**62, widget=forms.HiddenInput
    )

    def __init__(self, data: Any, events: QuerySet[AuditEvent]) -> None:
        super().__init__(data)
        self._events = events
        actions = events.order_by("action").values_list("action", flat=True).distinct()
        action: Any = self.fields["action"]
        action.choices = [("", _("Anything")), *((a, event_label(a)) for a in actions)]

    def events(self) -> QuerySet[AuditEvent]:
        if not self.is_valid():
            return self._events.none()
        given = self.cleaned_data
        lookups = {
            "action": given["action"],
            "actor__icontains": given["actor"],
            "at__date__gte": given["since"],
            "at__date__lte": given["until"],
            "number__lt": given["before"],
        }
        about = Q(run_id=given["about"]) | Q(review_id=given["about"]) if given["about"] else Q()
        return self._events.filter(about, **{key: value for key, value in lookups.items() if value})
