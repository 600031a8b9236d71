"""The forms for users and groups, and those in which a colleague is chosen."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.accounts.actors import Actor
from approvals.accounts.users import standing_of
from approvals.conf import conf
from approvals.reviews.colleagues import colleagues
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


class PersonField(forms.ChoiceField):
    """Gives a user, of those on offer."""

    def __init__(self, users: Iterable[Any], **options: Any) -> None:
        self.users = {str(user.pk): user for user in users}
        names = [(key, user.get_username()) for key, user in self.users.items()]
        errors = {"invalid_choice": _("Choose someone from the list.")}
        super().__init__(choices=[("", _("Choose…")), *names], error_messages=errors, **options)

    def clean(self, value: Any) -> Any:
        return self.users[super().clean(value)]


class ColleagueForm(PlainForm):
    def __init__(self, data: Any, *, users: Iterable[Any]) -> None:
        super().__init__(data)
        self.fields["user"] = PersonField(users, label=_("Who"))


class DeputyForm(PlainForm):
    first = forms.DateField(
        label=_("First day"),
        initial=timezone.localdate,
        widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
    )
    last = forms.DateField(
        label=_("Last day"), widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    )

    def __init__(self, data: Any, *, actor: Actor, person: str = "") -> None:
        super().__init__(data)
        assert actor.user is not None
        everyone = list(dict.fromkeys([*colleagues(), actor.user]))
        if actor.is_admin:
            away = person or str(actor.user.pk)
            self.fields["person"] = PersonField(everyone, label=_("Who is away"), initial=away)
        others = [each for each in everyone if actor.is_admin or each != actor.user]
        self.fields["deputy"] = PersonField(others, label=_("Deputy"))

    def rows(self) -> list[list[forms.BoundField]]:
        names = (["person", "deputy"], ["first", "last"])
        return [[self[name] for name in row if name in self.fields] for row in names]
