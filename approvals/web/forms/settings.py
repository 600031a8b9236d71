"""The forms for preferences, webhooks and erasure."""

import re
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.core.validators import URLValidator
from django.utils.translation import gettext_lazy as _

from approvals.accounts.localization import time_zones
from approvals.conf import LANGUAGES
from approvals.domain.states import Event
from approvals.models import Agent
from approvals.web.forms.plain import PlainForm

_AS_THE_BROWSER = ("", _("As in my browser"))


def _zones() -> list[tuple[str, Any]]:
    named = sorted(zone for zone in time_zones() if "/" in zone and not zone.startswith("Etc/"))
    return [_AS_THE_BROWSER, ("UTC", "UTC"), *((zone, zone.replace("_", " ")) for zone in named)]


class PreferencesForm(PlainForm):
    language = forms.ChoiceField(
        label=_("Language and numbers"),
        required=False,
        choices=[_AS_THE_BROWSER, *LANGUAGES],
    )
    time_zone = forms.ChoiceField(label=_("Time zone"), required=False, choices=_zones)
    notices = forms.BooleanField(label=_("Email me when a request needs me"), required=False)
    shortcuts = forms.BooleanField(label=_("Use single-key shortcuts"), required=False)


class _HostMayBeOneWord(URLValidator):
    """Services in a cluster have names such as `billing`."""

    def __call__(self, value: str | None) -> None:
        super().__call__(
            re.sub(r"^(\w+://[a-z][\w-]*)(?=[:/]|$)", r"\1.example", value or "", flags=re.I)
        )


class EndpointForm(PlainForm):
    url = forms.CharField(
        label=_("Address"),
        max_length=2_000,
        validators=[_HostMayBeOneWord(["https", "http"])],
        widget=forms.URLInput({"placeholder": "https://"}),
    )
    events = forms.MultipleChoiceField(
        label=_("Send when"),
        initial=[Event.DECIDED, Event.EXPIRED, Event.FINISHED],
        choices=[
            (Event.DECIDED, _("A request is decided")),
            (Event.EXPIRED, _("A request expires")),
            (Event.FINISHED, _("A run finishes")),
            (Event.HEAD_SIGNED, _("The audit trail is signed")),
        ],
        widget=forms.CheckboxSelectMultiple({"class": "choices"}),
    )
    agent = forms.ModelChoiceField(
        label=_("Agent"), queryset=Agent.objects.all(), required=False, empty_label=_("Any")
    )

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if urlsplit(url).username is not None:
            raise forms.ValidationError(
                _("Leave out the password. The signature shows who sent it.")
            )
        return url
