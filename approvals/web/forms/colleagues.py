"""The forms in which a colleague is chosen."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.accounts.actors import Actor
from approvals.reviews.colleagues import colleagues
from approvals.web.forms.plain import PlainForm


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
