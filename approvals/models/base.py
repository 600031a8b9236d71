"""What the rows that a state change writes to have in common."""

from django.db import models


class LockedModel(models.Model):
    """A row that is read and written under its run's lock, so what it holds is what is stored."""

    class Meta:
        abstract = True

    def update(self, *already_set: str, **values: object) -> None:
        """Set these values, and save those that differ along with the fields that are named."""
        changed = [name for name, value in values.items() if getattr(self, name) != value]
        for name in changed:
            setattr(self, name, values[name])
        if fields := [*already_set, *changed]:
            self.save(update_fields=fields)
