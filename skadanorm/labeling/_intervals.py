"""Intervals for shares and counts, from rows that were drawn at random."""

from collections.abc import Callable

import numpy as np
from scipy.stats import beta, hypergeom
from sklearn.utils import Bunch

from skadanorm._base.typing import Array

RISK = 0.1  # the chance that a stated interval or bound is wrong
TAIL = RISK / 2
FEW_DRAWN = 3  # fewer cannot carry the margin of a part without errors, of 2.3 rows


def share_interval(n_hits: int, n_misses: int, n_unknown: int = 0) -> Bunch:
    """Return the share of hits, with Clopper and Pearson's interval.

    Unknown rows count as misses for the lower limit, and as hits for the upper.
    """
    n_known = n_hits + n_misses
    low = beta.ppf(TAIL, n_hits, n_misses + n_unknown + 1) if n_hits else 0
    high = beta.isf(TAIL, n_hits + n_unknown + 1, n_misses) if n_misses else 1
    estimate = n_hits / n_known if n_known else np.nan
    return Bunch(estimate=float(estimate), low=float(low), high=float(high))


def count_intervals(
    n_predicted: Array, n_rows: int, is_predicted: Array, is_member: Array
) -> tuple[Array, Array, Array]:
    """Return each class's number of rows: the estimates, lows and highs.

    A model gives the classes `n_predicted` of the rows. The flags have a row for each
    one drawn, and a column for each class. The model's count is corrected by its two
    kinds of error, whose limits add in quadrature (Zou and Donner's method).
    """
    is_wrong = is_predicted != is_member
    extra, fewest_extra, most_extra = _errors(is_wrong, is_predicted, n_predicted)
    missed, fewest_missed, most_missed = _errors(
        is_wrong, ~is_predicted, n_rows - n_predicted
    )
    estimates = n_predicted - extra + missed
    below = np.hypot(most_extra - extra, missed - fewest_missed)
    above = np.hypot(extra - fewest_extra, most_missed - missed)
    return estimates, estimates - below, estimates + above


def _first_true(holds: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Return the least integers in [low, high) from which on a test holds, or high."""
    while np.any(low < high):
        middle = (low + high) // 2
        is_above = (low < high) & ~holds(middle)
        low, high = (
            np.where(is_above, middle + 1, low),
            np.where(is_above, high, middle),
        )
    return low


def _errors(is_wrong: Array, is_in: Array, n_rows: Array) -> tuple[Array, Array, Array]:
    """Return the estimate and limits of the errors in a part of the rows.

    The lower limit is exact, by the hypergeometric law. The upper one is mid-p, since
    the other part's margin makes up for that, unless that part is next to empty.
    """
    n_seen, n_drawn = (is_wrong & is_in).sum(axis=0), is_in.sum(axis=0)
    ties = np.where(len(is_in) - n_drawn < FEW_DRAWN, 1, 0.5)
    seen = np.arange(n_seen.max() + 1)[:, np.newaxis]

    def chance_of_fewer(n_errors: Array, share_of_ties: Array | int) -> Array:
        weights = (seen < n_seen) + share_of_ties * (seen == n_seen)
        logs = hypergeom.logpmf(seen, n_rows, n_errors, n_drawn)
        return (weights * np.exp(logs)).sum(axis=0)

    most = n_rows - (n_drawn - n_seen)
    low = _first_true(lambda n: chance_of_fewer(n, 0) < 1 - TAIL, n_seen, most)
    high = _first_true(lambda n: chance_of_fewer(n + 1, ties) <= TAIL, n_seen, most)
    estimate = n_seen * n_rows / np.maximum(n_drawn, 1)
    return estimate, np.minimum(low, estimate), np.maximum(high, estimate)
