"""Whether counts of random draws fit the expected ones."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

Outcome = TypeVar("Outcome")

_FEWEST_EXPECTED = 8  # Rarer outcomes are pooled, as the chi-square test needs.


def assert_counts_fit(observed: ArrayLike, expected: ArrayLike) -> None:
    """Pearson's test, which a correct sampler fails about once in 30,000 times."""
    observed, expected = np.array(observed), np.array(expected)
    freedom = len(expected) - 1
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's approximation of the quantile.
    limit = freedom * (1 - spread + 4 * math.sqrt(spread)) ** 3
    statistic = ((observed - expected) ** 2 / expected).sum()
    np.testing.assert_array_less(statistic, limit, f"{observed} against {expected.round()}")


def assert_shares_fit(counts: Counter[Outcome], outcomes: Iterable[Outcome], shares: Iterable[float]) -> None:
    """The outcomes need not be all that can be drawn."""
    total = counts.total()
    pairs = zip(outcomes, shares, strict=True)
    frequent = {outcome: share * total for outcome, share in pairs if share * total >= _FEWEST_EXPECTED}
    observed, expected = [counts[outcome] for outcome in frequent], list(frequent.values())
    if total - sum(expected) >= 1:
        observed, expected = [*observed, total - sum(observed)], [*expected, total - sum(expected)]
    assert_counts_fit(observed, expected)
