import random
from decimal import Decimal

import pytest

from approvals.features.autonomy.bounds import needed, safe_limit, upper_bound
from tests.features.autonomy import simulation


def test_the_bound_is_clopper_pearsons():
    assert [needed(0, error) for error in (0.05, 0.02, 0.01)] == [59, 149, 299]
    assert upper_bound(0, 412) == pytest.approx(1 - 0.05 ** (1 / 412))
    assert upper_bound(5, 100) == pytest.approx(0.10225, abs=1e-5)
    assert upper_bound(3, 3) == upper_bound(0, 0) == 1


def test_few_histories_get_a_rule_that_errs_more_than_was_asked():
    ruled, wrong = simulation.histories()
    assert (wrong.total() <= 65, ruled.total() > 250) == (True, True)


@pytest.mark.parametrize("seed", range(20))
def test_small_clean_amounts_do_not_vouch_for_large_bad_ones(seed):
    pick = random.Random(seed)
    clean = [(Decimal(pick.randint(1, 5_000)), False) for _ in range(pick.choice([500, 1_900]))]
    larger = [(Decimal(pick.randint(5_001, 50_000)), n < 15) for n in range(100)]
    limit = safe_limit(clean + larger, 0.02)
    assert max(clean)[0] <= limit < min(amount for amount, is_bad in larger if is_bad)


def test_equal_amounts_are_judged_together():
    assert safe_limit([(Decimal(5), n >= 180) for n in range(200)], 0.02) is None


def test_a_limit_stops_where_the_decisions_thin_out():
    small = [(Decimal(5 + n % 46), False) for n in range(190)]
    large = [(Decimal(amount), amount > 450) for amount in (414, 446, 454, 488)]
    assert safe_limit(small + large, 0.02) == safe_limit(small + large[:2], 0.02) == 50
