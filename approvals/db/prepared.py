"""Queries that are built once.

Django takes ten times as long to build a small query as the database takes to answer it, and
one approval needs dozens. tests/test_prepared.py holds these to what Django itself would do.
"""

import inspect
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models import Expression, QuerySet, Value, query
from django.db.models.sql import UpdateQuery

from approvals.domain.text import without_nul

P = ParamSpec("P")
T = TypeVar("T")

_FIELDS: dict[object, Any] = {
    UUID: models.UUIDField(),
    datetime: models.DateTimeField(),
    int: models.BigIntegerField(),
    str: models.TextField(),
    Value: models.Field(),
}


def prepared(build: Callable[P, QuerySet[Any, T]]) -> Callable[P, list[T]]:
    """Turn a function that gives a queryset into one that gives its rows, with the SQL kept.

    Arguments annotated `UUID`, `datetime`, `int`, `str` or `Value` stand for values, so the
    function may only hand them to lookups. Any other, such as a `bool`, may shape the query.
    """
    fields = [_FIELDS.get(each.annotation) for each in inspect.signature(build).parameters.values()]
    builder: Callable[..., QuerySet[Any, T]] = build

    @lru_cache(maxsize=64)
    def statement(*shape: object) -> _Statement:
        given = (BindParameter(n, field) if field else shape[n] for n, field in enumerate(fields))
        return _Statement(builder, *given)

    @wraps(build)
    def rows(*args: P.args, **kwargs: P.kwargs) -> list[T]:
        shape = (None if field else value for field, value in zip(fields, args, strict=True))
        return statement(*shape).rows(args)

    return rows


def prepared_first(build: Callable[P, QuerySet[Any, T]]) -> Callable[P, T | None]:
    """As `prepared`, for a query that finds one row or none."""
    rows = prepared(build)

    @wraps(build)
    def first(*args: P.args, **kwargs: P.kwargs) -> T | None:
        return next(iter(rows(*args, **kwargs)), None)

    return first


def update_fields(row: models.Model, names: tuple[str, ...]) -> None:
    """As `row.save(update_fields=names)`, but with the SQL kept, and no signal."""
    sql, fields = _update_of(type(row), names)
    connection = connections[DEFAULT_DB_ALIAS]
    values = [each.get_db_prep_save(each.pre_save(row, add=False), connection) for each in fields]
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        cursor.execute(sql, values)


@lru_cache(maxsize=256)
def _update_of(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    """Give the SQL, and the field for each of its parameters."""
    fields: list[Any] = [model._meta.pk, *map(model._meta.get_field, dict.fromkeys(names))]
    key, *values = (BindParameter(n, field) for n, field in enumerate(fields))
    update: Any = model._base_manager.filter(pk=key).query.chain(UpdateQuery)
    update.add_update_values({fields[each.position].name: each for each in values})
    sql, parameters = update.get_compiler(DEFAULT_DB_ALIAS).as_sql()
    return sql, [fields[each.position] for each in parameters]


class BindParameter(Expression):
    def __init__(self, position: int, field: Any) -> None:
        super().__init__(output_field=field)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]

    def filled(self, value: object, connection: Any) -> object:
        if isinstance(value, Value):
            return value.output_field.get_db_prep_value(value.value, connection)
        text_or_value = without_nul(value) if isinstance(value, str) else value
        return self.output_field.get_db_prep_value(text_or_value, connection)


class _Statement:
    """Takes `select_related`, `defer`, `annotate` and `values_list`, but no `prefetch_related`."""

    def __init__(self, build: Callable[..., QuerySet[Any, Any]], *given: object) -> None:
        self.build, rows = build, build(*given)
        compiler: Any = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        # By name, because for SQLite Django finds a bare `%s` with a slow regular expression.
        self.parameters = {f"p{n}": each for n, each in enumerate(parameters)}
        self.sql = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in self.parameters)
        columns = [each[0] for each in compiler.select]
        self.converters = compiler.get_converters(columns)
        self.model = rows.model if rows.query.default_cols else None
        if self.model:
            own = compiler.klass_info["select_fields"]
            self.names = dict.fromkeys(columns[index].target.attname for index in own)
            self.annotations = compiler.annotation_col_map
            related = vars(query)["get_related_populators"]
            self.populators = related(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

    def rows(self, values: Sequence[object]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        parameters: dict[str, Any] = {
            name: each.filled(values[each.position], connection)
            if isinstance(each, BindParameter)
            else each
            for name, each in self.parameters.items()
        }
        with connection.cursor() as cursor:
            cursor.execute(self.sql, parameters)
            rows = cursor.fetchall()
        return [self._made_from(list(row), connection) for row in rows]

    def _made_from(self, row: list[Any], connection: Any) -> Any:
        for index, (converters, column) in self.converters.items():
            for convert in converters:
                row[index] = convert(row[index], column, connection)
        if self.model is None:
            return tuple(row)
        instance = self.model.from_db(DEFAULT_DB_ALIAS, self.names, row[: len(self.names)])
        for populator in self.populators:
            populator.populate(row, instance)
        vars(instance).update({name: row[index] for name, index in self.annotations.items()})
        return instance
