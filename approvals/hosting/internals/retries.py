"""LangChain's wrappers that go on after an error: `.with_retry()` and `.with_fallbacks()`."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, cast

from langchain_core.language_models import BaseLanguageModel
from langchain_core.output_parsers import BaseLLMOutputParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.retry import RunnableRetry
from langgraph._internal import _constants as keys
from langgraph.errors import GraphBubbleUp

from approvals.hosting.attempt import current_attempt
from approvals.hosting.internals.tasks import RetryCounter, visit_of, with_scratchpad
from approvals.hosting.internals.unwinding import Unwinding


def hook_with_retry(may_retry: Callable[[], bool]) -> None:
    """Make `.with_retry()` repeat a call as the same call, and not take a pause for an error."""
    options_of, config_for = (
        vars(RunnableRetry)["_kwargs_retrying"].fget,
        RunnableRetry._patch_config,
    )

    def options(runnable: RunnableRetry[Any, Any]) -> dict[str, Any]:
        given: dict[str, Any] = options_of(runnable)
        if not current_attempt.get():
            return given
        wanted = given.get("retry", lambda state: state.outcome.failed)

        def retry(state: Any) -> bool:
            is_signal = isinstance(state.outcome.exception(), GraphBubbleUp | Unwinding)
            return not is_signal and (_only_asks_a_model(runnable) or may_retry()) and wanted(state)

        return {**given, "retry": retry}

    def config(given: RunnableConfig, run_manager: Any, state: Any) -> RunnableConfig:
        made = config_for(given, run_manager, state)
        pad = made.get("configurable", {}).get(keys.CONFIG_KEY_SCRATCHPAD)
        if pad is None or not (attempt := current_attempt.get()):
            return made
        # Every try gets the subgraph numbers that the first one drew.
        drawn = vars(state).get("subgraphs") or iter(pad.subgraph_counter, None)
        state.subgraphs, numbers = itertools.tee(drawn)
        made = with_scratchpad(made, subgraph_counter=numbers.__next__)
        if state.attempt_number == 1:
            state.met = attempt.resume.calls.met(visit_of(pad))
        else:
            attempt.resume.calls.rewind(visit_of(pad), state.met)
            made = with_scratchpad(made, interrupt_counter=RetryCounter(visit_of(pad)))
            made["configurable"][keys.CONFIG_KEY_RESUMING] = True
        return made

    target = cast(Any, RunnableRetry)
    target._kwargs_retrying, target._patch_config = property(options), staticmethod(config)


def hook_with_fallbacks(may_retry: Callable[[], bool]) -> None:
    """A fallback may pay by other means what the first try has paid, and lost the reply to."""
    every_one = vars(RunnableWithFallbacks)["runnables"].fget

    def runnables(wrapper: RunnableWithFallbacks[Any, Any]) -> Iterator[Runnable[Any, Any]]:
        for runnable in every_one(wrapper):
            yield runnable  # The wrapper asks for the next only when this one has failed.
            if not (_only_asks_a_model(runnable) or may_retry()):
                return

    cast(Any, RunnableWithFallbacks).runnables = property(runnables)


def goes_on_after_errors(runnable: Runnable[Any, Any]) -> bool:
    return isinstance(runnable, RunnableRetry | RunnableWithFallbacks)


def _only_asks_a_model(runnable: Runnable[Any, Any]) -> bool:
    match runnable:
        case RunnableBindingBase():
            return _only_asks_a_model(runnable.bound)
        case RunnableSequence():
            return all(map(_only_asks_a_model, runnable.steps))
    return isinstance(runnable, BaseLanguageModel | BasePromptTemplate | BaseLLMOutputParser)
