"""The thread on which the worker talks to the database.

Graph code calls in from event loops, where Django refuses to work, and from any number of
LangGraph's threads, each of which would keep a connection open. SQLite has one writer anyway.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import connections

P = ParamSpec("P")
T = TypeVar("T")

_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sayso-database")


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return _thread.submit(function, *args, **kwargs).result()


def disconnect() -> None:
    call(connections.close_all)
