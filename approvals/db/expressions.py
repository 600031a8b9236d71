"""Query expressions."""

from typing import Any

from django.db.models import Exists


class RowByRowExists(Exists):
    """Under an OR, PostgreSQL would hash a person's whole history to draw one page of it."""

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template="EXISTS(%(subquery)s OFFSET 0)")
