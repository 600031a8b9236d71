"""The form for a new token."""

from datetime import timedelta
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from approvals.accounts.actors import Actor
from approvals.reviews.agents.queries import hosted_agents
from approvals.reviews.colleagues import colleagues
from approvals.web.forms.plain import PlainForm

_NONE, _ANY, _SOME = "none", "any", "some"


class TokenForm(PlainForm):
    label = forms.CharField(
        label=_("Name"), max_length=100, help_text=_("Say where it will be used.")
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        coerce=lambda days: timedelta(days=int(days)),
        empty_value=None,
        required=False,
        initial="90",
        choices=[
            ("7", _("In a week")),
            ("90", _("In 90 days")),
            ("365", _("In a year")),
            ("", _("Never")),
        ],
    )
    agent = forms.CharField(
        label=_("For an agent"),
        required=False,
        help_text=_(
            "A new name makes a new agent, which can ask but never decide. "
            "Leave it empty for a token of your own, with all of your rights."
        ),
    )
    requester: Any = forms.ModelChoiceField(
        label=_("The agent asks for"),
        queryset=None,
        required=False,
        empty_label=_("Whoever it says"),
        help_text=_("This person is then the verified requester of all that it asks."),
    )
    may_start = forms.ChoiceField(
        label=_("Which agents may it start?"),
        choices=[(_NONE, _("None")), (_ANY, _("Any")), (_SOME, _("Only those ticked"))],
        widget=forms.RadioSelect({"class": "choices"}),
        error_messages={"required": _("Choose one. Give it no more than it needs.")},
    )
    starts = forms.MultipleChoiceField(
        label=_("Agents"), required=False, widget=forms.CheckboxSelectMultiple({"class": "choices"})
    )

    def __init__(self, data: Any = None, *, actor: Actor) -> None:
        super().__init__(data)
        fields: Any = self.fields
        fields["starts"].choices = [*hosted_agents().values_list("name", "name")]
        fields["requester"].queryset = colleagues()
        if not fields["starts"].choices:
            del fields["starts"]
            fields["may_start"].choices = fields["may_start"].choices[:2]
        if not actor.is_admin:
            del fields["agent"], fields["requester"]

    def clean(self) -> None:
        given = self.cleaned_data
        if given.get("requester") and not given.get("agent"):
            self.add_error("requester", _("Only an agent's token asks for someone."))
        if "may_start" in given and (given["may_start"] == _SOME) != bool(given.get("starts")):
            self.add_error(
                "may_start", _("Choose “Only those ticked” and tick some, or tick none.")
            )

    def terms(self) -> dict[str, Any]:
        given = self.cleaned_data
        starts = None if given["may_start"] == _ANY else given.get("starts", [])
        return {"label": given["label"], "lasts": given["days"], "starts": starts}
