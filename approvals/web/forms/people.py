"""The forms for users and groups."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.utils.translation import gettext_lazy as _

from approvals.accounts.users import standing_of
from approvals.conf import conf
from approvals.web.forms.plain import PlainForm
from sayso_client.shared.values import digest


class UserForm(PlainForm):
    name = forms.CharField(label=_("Username"), widget=forms.TextInput({"autocapitalize": "none"}))
    email = forms.EmailField(
        label=_("Email"),
        required=False,
        help_text=_("Notices go here, and the link to choose a password."),
    )
    groups = forms.MultipleChoiceField(
        label=_("Groups"), widget=forms.CheckboxSelectMultiple({"class": "choices"})
    )
    admin = forms.BooleanField(label=_("Admin: sees everything and manages rules"), required=False)
    auditor = forms.BooleanField(
        label=_("Auditor: sees everything, and can change and approve nothing"), required=False
    )
    active = forms.BooleanField(label=_("Active: may sign in and use tokens"), required=False)

    version = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any = None, *, user: Any = None) -> None:
        super().__init__(data)
        groups: Any = self.fields["groups"]
        groups.choices = [(group.name, group.name) for group in Group.objects.order_by("name")]
        if user is None:
            del self.fields["active"], self.fields["version"]
            groups.required = not (data and data.get("auditor"))
            return
        groups.required = False
        standing = standing_of(user)
        self.initial = {**standing, "version": digest(standing)}
        for name in ["name"] if conf.MANAGE_USERS else ["name", "email", "active"]:
            del self.fields[name]

    @property
    def is_stale(self) -> bool:
        """It would put back what someone else has changed since it was opened."""
        return self.is_bound and "version" in self.changed_data


class OwnersForm(PlainForm):
    owners = forms.ModelChoiceField(
        label=_("Owners"),
        queryset=Group.objects.order_by("name"),
        required=False,
        empty_label=_("Only admins"),
        help_text=_("They can pause it and propose its rules. Another owner or an admin approves."),
    )


class GroupForm(PlainForm):
    group = forms.CharField(label=_("New group"), widget=forms.TextInput({"class": "short"}))
