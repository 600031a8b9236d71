"""What the rows that a state change writes to have in common."""

from typing import Any

from django.db import models

from approvals.db.prepared import update_fields


class LockedModel(models.Model):
    """A row that is read and written under its run's lock, so what it holds is what is stored."""

    class Meta:
        abstract = True

    def update(self, *already_set: str, **values: object) -> None:
        """Set these values, and save those that differ along with the fields that are named."""
        changed = [name for name, value in values.items() if not self._holds(name, value)]
        for name in changed:
            setattr(self, name, values[name])
        if already_set or changed:
            update_fields(self, (*already_set, *changed))

    def _holds(self, name: str, value: object) -> bool:
        """A deferred field is not fetched only to be compared."""
        field: Any = self._meta.get_field(name)
        return field.attname in vars(self) and getattr(self, name) == value
