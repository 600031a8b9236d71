"""Naming the columns that a query can leave unread."""

from django.db.models import Model


def fields_except(model: type[Model], *needed: str) -> list[str]:
    """For `defer()`. Unlike `only()`, that leaves alone the other tables of a join."""
    return [f.name for f in model._meta.fields if not (f.primary_key or f.name in needed)]
