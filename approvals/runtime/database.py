"""The thread on which the worker talks to the database.

Graph code calls in from event loops, where Django refuses to work, and from any number of
LangGraph's threads, each of which would keep a connection open. There is one writer anyway.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from django.db import Error, connection, connections

from approvals import postgres

P = ParamSpec("P")
T = TypeVar("T")

_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sayso-database")
_SECONDS_TO_COME_BACK = 120
"""Enough for PostgreSQL to restart or fail over."""


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return _thread.submit(_patiently, partial(function, *args, **kwargs)).result()


def disconnect() -> None:
    call(connections.close_all)


def _patiently(function: Callable[[], T]) -> T:
    """Try again if the connection was lost. A service that had committed sees so, and is safe."""
    deadline = time.monotonic() + _SECONDS_TO_COME_BACK
    while True:
        line = connection.connection
        try:
            return function()
        except Error:
            is_lost = postgres.is_used() and (
                (line is not None and line.closed)
                or connection.connection is None
                or not connection.is_usable()
            )
            if is_lost:
                connection.close()
            if not is_lost or time.monotonic() > deadline:
                raise
            time.sleep(0.25)
