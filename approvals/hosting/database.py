"""The threads on which the worker talks to the database.

Graph code calls in from event loops, where Django refuses to work, and from any number of
LangGraph's threads, each of which would keep a connection open.
"""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

import tenacity
from django.db import Error, OperationalError, connection, connections

from approvals.db import postgres
from approvals.db.transactions import WriteLockTimeout

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_SECONDS_TO_COME_BACK = 120
"""Enough for PostgreSQL to restart or fail over."""
_DEADLOCK = "40P01"


class ConnectionLost(OperationalError):
    pass


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return _threads().submit(_connected, partial(function, *args, **kwargs)).result()


async def off_the_loop(function: Callable[[], T]) -> T:
    """Keep a round trip from holding up an agent's other runs. SQLite has none to wait for."""
    return await asyncio.to_thread(function) if postgres.is_used() else function()


def disconnect() -> None:
    every_thread = threading.Barrier(_count(), timeout=1)

    def close(_: int) -> None:
        connections.close_all()
        with suppress(threading.BrokenBarrierError):
            every_thread.wait()

    list(_threads().map(close, range(_count())))


def _count() -> int:
    return 12 if postgres.is_used() else 1


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_count(), "sayso-database", _use_own_connection)


def _use_own_connection() -> None:
    """Tools that held all of the pool would wait for their own outcomes to be recorded."""
    if postgres.is_used():
        shared = connection.settings_dict
        connection.settings_dict = {**shared, "OPTIONS": {**shared["OPTIONS"], "pool": False}}


def retry_on_disconnect(may_pass: Callable[[BaseException], bool]) -> Callable[[F], F]:
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_delay(_SECONDS_TO_COME_BACK),
        wait=tenacity.wait_fixed(0.25),
        reraise=True,
    )

    def decorate(function: F) -> F:
        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)  # Setting tenacity up costs as much as a query.
            except Exception as error:
                if not may_pass(error):
                    raise
            return retrying.copy()(function, *args, **kwargs)

        return cast(F, wrapper)

    return decorate


def _may_pass(error: BaseException) -> bool:
    is_deadlock = getattr(error.__cause__, "sqlstate", "") == _DEADLOCK
    is_busy = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
    is_ours = isinstance(error, ConnectionLost | WriteLockTimeout)
    return is_ours or (isinstance(error, Error) and (is_deadlock or is_busy))


@retry_on_disconnect(_may_pass)
def _connected(function: Callable[[], T]) -> T:
    """It is safe to try again: a service that had committed sees so."""
    if not postgres.is_used():
        return function()
    driver = None
    try:
        postgres.configure_session()
        driver = connection.connection
        return function()
    except Error as error:
        if driver is not None and not driver.closed:
            raise
        connection.close()
        raise ConnectionLost(error) from error
