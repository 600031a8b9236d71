"""The figures in docs/autonomy.md. Run it with: python -m tests.features.autonomy.simulation"""

import random
from collections import Counter
from decimal import Decimal
from statistics import mean, quantiles

from approvals.features.autonomy.bounds import safe_limit

ERROR, TOP = 0.02, 200


def rate_for(kind, pick):
    """Give the true share of disagreements at each amount, from 1 to TOP."""
    if kind == "flat":
        flat = pick.choice([0.002, 0.01, 0.0201, 0.025, 0.03])
        return lambda amount: flat
    if kind == "rising":
        start, end = pick.uniform(0, 0.025), pick.uniform(0.03, 0.2)
        return lambda amount: start + (end - start) * amount / TOP
    edge, low, high = pick.uniform(5, 150), pick.uniform(0, 0.005), pick.uniform(0.05, 0.5)
    return lambda amount: low if amount <= edge else high


def histories(count=1_000, kinds=("flat", "rising", "jump"), rate_for=rate_for):
    """Count, by kind, those that get a rule, and those whose rule errs more than was asked."""
    pick, ruled, wrong = random.Random(30), Counter(), Counter()
    for number in range(count):
        rate = rate_for(kind := kinds[number % len(kinds)], pick)
        amounts = [pick.randint(1, TOP) for _ in range(pick.randint(200, 2_000))]
        limit = safe_limit([(Decimal(each), pick.random() < rate(each)) for each in amounts], ERROR)
        ruled[kind] += limit is not None
        wrong[kind] += bool(limit) and mean(map(rate, range(1, int(limit) + 1))) > ERROR
    return ruled, wrong


def slipping_past(share, trials=1_000):
    """After a drift, give the mean and the 95th percentile of the bad calls that run unseen."""
    pick, counts = random.Random(30), []
    for _ in range(trials):
        counts.append(0)
        while pick.random() >= share:  # Good calls between them change nothing.
            counts[-1] += 1
    return mean(counts), quantiles(counts, n=20)[-1]


if __name__ == "__main__":
    print("Rules, and wrong rules:", *histories())
    print("Each at 2.01%:", *histories(kinds=["flat"], rate_for=lambda *_: lambda amount: 0.0201))
    print({share: slipping_past(share) for share in (0.05, 0.1, 0.25)})
