"""What the installation's key has signed. The key itself is never in the database."""

from django.db import models

from approvals.models.fields import ExactJSONField


class Signature(models.Model):
    """The latest statement of its type: the list of public keys, or the head of the chain."""

    type = models.CharField(max_length=32, primary_key=True)
    statement = ExactJSONField()

    def __str__(self) -> str:
        return self.type
