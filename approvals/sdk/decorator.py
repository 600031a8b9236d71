"""The `irreversible` decorator."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast, overload

from langchain_core.tools import BaseTool

from approvals.sdk.nodes import OnReject, guard_node
from approvals.sdk.step import Options, Preview, written
from approvals.sdk.tools import guard_tool

Step = TypeVar("Step", bound=BaseTool | Callable[..., Any])


@overload
def irreversible(step: Step, /) -> Step: ...


@overload
def irreversible(
    *,
    summary: str = "",
    button: str = "",
    preview: Preview | None = None,
    repeatable: bool = False,
    varies: Sequence[str] = (),
    once_per: Sequence[str] | None = None,
    on_reject: OnReject | None = None,
) -> Callable[[Step], Step]: ...


def irreversible(
    step: Any = None,
    /,
    *,
    summary: str = "",
    button: str = "",
    preview: Preview | None = None,
    repeatable: bool = False,
    varies: Sequence[str] = (),
    once_per: Sequence[str] | None = None,
    on_reject: OnReject | None = None,
) -> Any:
    """Declare that a tool or a node may run only with a person's approval.

    Put it above `@tool`, or on a node's function. Either may be sync or async.

    Args:
        summary: One line for people, such as "Refund {amount} on order {order_id}".
        button: The words on the approve button, such as "Approve refund of {amount}".
        preview: Shows the step as an email or a payment, where its fields' names do not say so.
        repeatable: True if running twice under one `idempotency_key()` acts only once.
            Sayso then tries again by itself after an unclear end, instead of asking.
        varies: Fields that differ each time the same call is made, such as a timestamp. The
            call keeps its approval and its result, and runs with the values that were approved.
        once_per: Fields that name what is paid only once, such as an invoice's number. A second
            call with the same values gets a warning, and no rule allows it. `[]` turns that off.
        on_reject: For a node: called with the state and the reviewer's reason in place of
            the node. Without it, a rejection ends the run.
    """
    options = Options(
        summary=summary,
        button=button,
        preview=written(preview),
        repeatable=repeatable,
        varies=_names(varies),
        once_per=None if once_per is None else _names(once_per),
    )

    def decorate(target: Step) -> Step:
        if isinstance(target, BaseTool):
            if on_reject:
                raise TypeError("on_reject is for nodes. A rejected tool tells the model why.")
            return cast(Step, guard_tool(target, options))
        if not callable(target):
            raise TypeError('irreversible takes keywords, as in @irreversible(summary="…").')
        return cast(Step, guard_node(target, options, on_reject))

    return decorate if step is None else decorate(step)


def _names(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
