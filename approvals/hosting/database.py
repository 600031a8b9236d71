"""The threads on which the worker talks to the database.

Graph code calls in from event loops, where Django refuses to work, and from any number of
LangGraph's threads, each of which would keep a connection open.
"""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import ParamSpec, TypeVar

from django.apps import apps
from django.db import Error, connection, connections

from approvals.db import postgres
from approvals.db.transactions import WriteLockTimeout

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS_TO_COME_BACK = 120
"""Enough for PostgreSQL to restart or fail over."""
_DEADLOCK = "40P01"


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return _threads().submit(_retry_on_disconnect, partial(function, *args, **kwargs)).result()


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
    return ThreadPoolExecutor(_count(), "sayso-database", _leave_the_pool_to_tools)


def _leave_the_pool_to_tools() -> None:
    """Tools that held all of a project's pool would wait for their own outcomes to be recorded."""
    if postgres.is_used() and not apps.is_installed("approvals.standalone"):
        shared = connection.settings_dict
        connection.settings_dict = {**shared, "OPTIONS": {**shared["OPTIONS"], "pool": False}}


def _retry_on_disconnect(function: Callable[[], T]) -> T:
    """Try again if the connection was lost, or the lock could not be had.

    A service that had committed sees so, and is safe.
    """
    deadline = time.monotonic() + _SECONDS_TO_COME_BACK
    while True:
        driver = None
        try:
            if postgres.is_used():
                postgres.configure_session()
                driver = connection.connection
            return function()
        except Error as error:
            if is_lost := postgres.is_used() and (driver is None or driver.closed):
                connection.close()
            is_deadlock = getattr(error.__cause__, "sqlstate", "") == _DEADLOCK
            is_busy = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            may_pass = is_lost or is_deadlock or is_busy or isinstance(error, WriteLockTimeout)
            if not may_pass or time.monotonic() > deadline:
                raise
        finally:
            postgres.release()
        time.sleep(0.25)
