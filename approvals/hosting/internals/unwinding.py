"""Pauses that `except Exception` cannot catch.

LangGraph's own pause is an `Exception`, so a broad handler swallows it and goes on to pay. While a
signal passes through an agent's code it is wrapped, and it is unwrapped before LangGraph sees it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langgraph.errors import GraphInterrupt

from approvals.hosting.attempt import Halt

Signal = GraphInterrupt | Halt


class Unwinding(BaseException):
    """Sayso is pausing or stopping this step. Let it through."""

    def __init__(self, signal: Signal) -> None:
        super().__init__(Unwinding.__doc__)
        self.signal = signal


met: ContextVar[list[Unwinding]] = ContextVar("sayso_signals_met")
"""Those that have been raised in the code that is now running. If it goes on, it caught them."""


def wrapped(error: BaseException) -> BaseException:
    return Unwinding(error) if isinstance(error, Signal) else error


@contextmanager
def uncatchable() -> Iterator[None]:
    """For what an agent's code calls."""
    try:
        yield
    except (GraphInterrupt, Halt) as signal:
        met.get([]).append(unwinding := Unwinding(signal))
        raise unwinding from None


@contextmanager
def catchable() -> Iterator[None]:
    """For calling an agent's code."""
    token = met.set([])
    try:
        yield
    except Unwinding as unwinding:
        raise unwinding.signal from None
    except BaseExceptionGroup as group:  # From a task group.
        if not (signals := list(_signals_in(group))):
            raise
        halt = next((each for each in signals if isinstance(each, Halt)), None)
        raise halt or GraphInterrupt([i for each in signals for i in each.args[0]]) from None
    finally:
        met.reset(token)


def _signals_in(error: BaseException) -> Iterator[Signal]:
    if isinstance(error, Unwinding):
        yield error.signal
    elif isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _signals_in(each)
