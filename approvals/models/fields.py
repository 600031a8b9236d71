"""Field types that the models share."""

import json
from collections.abc import Callable
from enum import StrEnum
from types import NoneType
from typing import TYPE_CHECKING, Any

from django.db import models

from approvals.domain.text import without_nul
from sayso_client.shared.values import Json, dumps

if TYPE_CHECKING:
    Field = models.Field[Any, Any]
    TextField = models.TextField[str, str]
else:
    Field = models.Field
    TextField = models.TextField

_EMPTY: dict[str | None, Callable[[], Json]] = {
    None: NoneType,
    "null": NoneType,
    "{}": dict,
    "[]": list,
}
"""Most columns of most rows, which need no parser."""
_EMPTY_TEXT = {kind: text for text, kind in _EMPTY.items() if text}


class ExactJSONField(Field):
    """JSON kept as text.

    A database's own JSON type reorders keys, rewrites numbers and refuses NUL. What a
    reviewer approved must come back as it went in.
    """

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Json) -> str:
        is_empty = type(value) in _EMPTY_TEXT and not value
        return _EMPTY_TEXT[type(value)] if is_empty else dumps(value)

    def value_to_string(self, obj: models.Model) -> Json:
        """As Django's JSONField does, so that `dumpdata` and `loaddata` keep the value."""
        return self.value_from_object(obj)

    def from_db_value(self, value: str | None, *_: object) -> Json:
        return empty() if (empty := _EMPTY.get(value)) else json.loads(value or "")


class AnyTextField(TextField):
    """Text from outside, which may hold NUL."""

    def get_prep_value(self, value: Any) -> Any:
        text = super().get_prep_value(value)
        return text and without_nul(text)


def choices(states: type[StrEnum]) -> list[tuple[str, str]]:
    return [(state.value, state.value.capitalize()) for state in states]


def one_of(field: str, states: type[StrEnum], *, name: str) -> models.CheckConstraint:
    condition = models.Q(**{f"{field}__in": [state.value for state in states]})
    return models.CheckConstraint(condition=condition, name=name)
