"""The forms for users and groups."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.utils.translation import gettext_lazy as _

from approvals.conf import conf
from approvals.domain.states import Channel
from approvals.queries.actors import Actor
from approvals.queries.people import email_of
from approvals.web.forms.plain import PlainForm


class UserForm(PlainForm):
    name = forms.CharField(label=_("Username"), widget=forms.TextInput({"autocapitalize": "none"}))
    email = forms.EmailField(label=_("Email"), required=False)
    password = forms.CharField(
        label=_("Password"),
        strip=False,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text=_("Without one, they cannot sign in."),
    )
    groups = forms.MultipleChoiceField(
        label=_("Groups"), widget=forms.CheckboxSelectMultiple({"class": "choices"})
    )
    admin = forms.BooleanField(label=_("Admin: sees everything and manages rules"), required=False)
    auditor = forms.BooleanField(
        label=_("Auditor: sees everything, and can change and approve nothing"), required=False
    )
    active = forms.BooleanField(label=_("Active: may sign in and use tokens"), required=False)

    def __init__(self, data: Any = None, *, user: Any = None) -> None:
        super().__init__(data)
        groups: Any = self.fields["groups"]
        groups.choices = [(group.name, group.name) for group in Group.objects.order_by("name")]
        if user is None:
            del self.fields["active"]
            groups.required = not (data and data.get("auditor"))
            return
        groups.required = False
        self.fields["password"].help_text = _("Leave it empty to keep the one that they have.")
        self.initial = {
            "email": email_of(user),
            "groups": list(user.groups.values_list("name", flat=True)),
            "admin": Actor(Channel.WEB, user=user).is_admin,
            "auditor": Actor(Channel.WEB, user=user).is_auditor,
            "active": user.is_active,
        }
        for name in ["name"] if conf.MANAGE_USERS else ["name", "email", "password", "active"]:
            del self.fields[name]

    def clean_password(self) -> str | None:
        return self.cleaned_data["password"] or None


class GroupForm(PlainForm):
    group = forms.CharField(label=_("New group"), widget=forms.TextInput({"class": "short"}))
