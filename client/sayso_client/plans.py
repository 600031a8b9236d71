"""Writing a piece of work once for sync and async callers.

A plan is a generator. It yields each thing that it needs done, and is sent the result or thrown
the error.
"""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")
Plan = Generator[Any, Any, T]


def follow(plan: Plan[T], do: Callable[[Any], Any]) -> T:
    advance: Callable[[Any], Any] = plan.send
    given: Any = None
    while True:
        try:
            need = advance(given)
        except StopIteration as finished:
            result: T = finished.value
            return result
        try:
            advance, given = plan.send, do(need)
        except Exception as error:
            advance, given = plan.throw, error


async def afollow(plan: Plan[T], do: Callable[[Any], Awaitable[Any]]) -> T:
    advance: Callable[[Any], Any] = plan.send
    given: Any = None
    while True:
        try:
            need = advance(given)
        except StopIteration as finished:
            result: T = finished.value
            return result
        try:
            advance, given = plan.send, await do(need)
        except (Exception, asyncio.CancelledError) as error:
            advance, given = plan.throw, error
