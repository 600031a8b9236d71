"""The audit page's filters."""

from typing import Any

from django import forms
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.utils.translation import gettext_lazy as _

from approvals.db.periods import within
from approvals.db.search import matching
from approvals.domain.search import folded
from approvals.models import AuditEvent, Review, Run
from approvals.web.forms.periods import PeriodFilter
from approvals.web.labels import event_label

_ALSO = {"review.approved": ["review.edited"]}
"""An edit is its editor's approval too."""


class AuditFilter(PeriodFilter):
    q = forms.CharField(label=_("Order, payee or reference"), required=False, max_length=200)
    action = forms.ChoiceField(label=_("What"), required=False)
    actor = forms.CharField(label=_("Who"), required=False, max_length=220)
    about = forms.UUIDField(required=False, widget=forms.HiddenInput)
    before = forms.IntegerField(
        required=False, min_value=1, max_value=2**62, widget=forms.HiddenInput
    )

    field_order = ["q", "action", "actor"]

    def __init__(self, data: Any, events: QuerySet[AuditEvent]) -> None:
        super().__init__(data)
        self._events = events
        actions = {*events.order_by("action").values_list("action", flat=True).distinct()}
        actions |= {*_ALSO, "rule.changed"}
        action: Any = self.fields["action"]
        action.choices = [("", _("Anything")), *((a, event_label(a)) for a in sorted(actions))]

    def events(self) -> QuerySet[AuditEvent]:
        if not self.is_valid():
            return self._events.none()
        given = self.cleaned_data
        action, about = given["action"], given["about"]
        return self._events.alias(text=Cast("details", TextField())).filter(
            within("at", given["since"], given["until"]),
            Q(action__in=[action, *_ALSO.get(action, ())]) if action else Q(),
            _by(given["actor"]) if given["actor"] else Q(),
            Q(run_id=about) | Q(review_id=about) if about else Q(),
            Q(number__lt=given["before"]) if given["before"] else Q(),
            *map(_mentioning, given["q"].split()[:10]),
        )


def _by(name: str) -> Q:
    """As the page writes it, or as the export does."""
    agent = name.removesuffix(" agent")
    names = (name, f"user:{name}", f"agent:{name}", f"agent:{agent}")
    return Q(*(("actor__iexact", each) for each in names), _connector=Q.OR)


def _mentioning(word: str) -> Q:
    """A run's own events are found by its input, and its requests' by their own values."""
    plain = folded(word)
    reviews = Review.objects.filter(matching(plain, "words", "effect__words"))
    runs = Run.objects.filter(matching(plain, "words"))
    in_details = Q(review_id=None, run_id=None) | Q(action="review.commented")
    return (
        Q(review_id__in=reviews.values("pk"))
        | Q(review_id=None, run_id__in=runs.values("pk"))
        | (in_details & Q(text__icontains=word))
    )
