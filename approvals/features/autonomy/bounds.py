"""How often people would disagree, at most, and up to which amount that is rare enough."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate
from math import exp, lgamma, log, log1p

RISK = 0.05
"""That a bound is wrong."""
_COMPANY = 5
"""How many decisions must lie between half of a limit and the limit."""


def upper_bound(disputed: int, count: int, risk: float = RISK) -> float:
    """One-sided Clopper-Pearson. SciPy has it, but would double the size of an installation."""
    low, high = 0.0, 1.0
    for _ in range(40 if disputed < count else 0):
        middle = (low + high) / 2
        low, high = (low, middle) if _at_most(disputed, count, middle) <= risk else (middle, high)
    return high


@lru_cache(maxsize=4096)
def needed(disputed: int, error: float, risk: float = RISK) -> int:
    """Give the fewest decisions among which this many disagreements still bound the error."""
    low, high = disputed, int((2 * disputed + 30) / error)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _at_most(disputed, middle, error) <= risk else (middle, high)
    return high


def safe_limit(decisions: Sequence[tuple[Decimal, bool]], error: float) -> Decimal | None:
    """Take amounts, each with whether it was disputed. Give the highest that a rule may allow.

    Limits are tested from the lowest that has enough decisions, and the first to fail ends it.
    In an order that is fixed beforehand, trying many costs nothing (Learn then Test).
    """
    ordered = sorted(decisions)
    amounts = [amount for amount, _ in ordered]
    disputed = [0, *accumulate(is_disputed for _, is_disputed in ordered)]
    nearby, passed = needed(1, error), list[Decimal]()
    for limit in dict.fromkeys(amounts[needed(0, error) - 1 :]):
        count = bisect_right(amounts, limit)
        # The decisions just below the limit must pass by themselves. Otherwise many clean small
        # amounts would vouch for a few bad large ones.
        start = bisect_left(amounts, amounts[max(count - nearby, 0)])
        near = disputed[count] - disputed[start]
        if count < needed(disputed[count], error) or count - start < needed(near, error):
            # What made it fail began below it, so the rule ends before that too.
            first = next(amount for amount, bad in [*ordered[start:count], (limit, True)] if bad)
            passed = [each for each in passed if each < first] or passed[:1]
            break
        passed.append(limit)
    return max((each for each in passed if _has_company(each, amounts)), default=None)


def _has_company(limit: Decimal, amounts: Sequence[Decimal]) -> bool:
    """One large amount, far above the rest, says nothing of the range in between."""
    return bisect_right(amounts, limit) - bisect_left(amounts, limit / 2) >= _COMPANY


def _at_most(disputed: int, count: int, rate: float) -> float:
    """Give the chance of so few disagreements, if they come at this rate."""
    total, log_orders = 0.0, lgamma(count + 1)
    for k in range(disputed + 1):
        log_ways = log_orders - lgamma(k + 1) - lgamma(count - k + 1)
        total += exp(log_ways + k * log(rate) + (count - k) * log1p(-rate))
    return total
