"""How many of the surest rows an audit shows to be accurate enough.

Audited rows are sorted from sure to unsure. A cut passes if the rows before it hold few
enough errors for an exact binomial test. All cuts are tested at one level, the highest
at which a model that just fails everywhere passes anywhere with a chance of RISK. So
an early error does not end the search, and the last cut that passes may be taken.
"""

from bisect import bisect
from functools import lru_cache

import numpy as np
from scipy.stats import binom

from skadanorm._base.typing import Array
from skadanorm.labeling._intervals import RISK

# About the level that audits of some hundred rows get. It only serves advice.
USUAL_LEVEL = RISK / 5


def last_cut(is_wrong: Array, can_cut: Array, accuracy: float) -> int:
    """Return how many of the sorted rows pass. `can_cut` flags where they may end."""
    allowed = _allowed_errors(len(is_wrong), 1 - accuracy)
    passed = np.flatnonzero(can_cut & (np.cumsum(is_wrong) <= allowed))
    return int(passed[-1]) + 1 if len(passed) else 0


def rows_needed(is_wrong: Array, can_cut: Array, accuracy: float, most: int) -> int:
    """Return about the size at which an audit like this one passes; 0 if over most."""
    sizes, errors = np.flatnonzero(can_cut) + 1, np.cumsum(is_wrong)[can_cut]
    growth = 1.1
    while growth * len(is_wrong) <= most:
        chances = binom.cdf(
            np.ceil(growth * errors), (growth * sizes).astype(int), 1 - accuracy
        )
        if chances.min() <= USUAL_LEVEL:
            return int(np.ceil(growth * len(is_wrong)))
        growth *= 1.1
    return 0


@lru_cache(maxsize=64)
def _allowed_errors(n_rows: int, error_rate: float) -> Array:
    """Return the most errors with which the first 1, 2, ... rows pass; -1 for none."""

    def allowed(level: float) -> Array:
        return binom.ppf(level, np.arange(1, n_rows + 1), error_rate).astype(int) - 1

    levels = np.geomspace(RISK / n_rows, RISK, n_rows)  # from Bonferroni's, a safe one
    n_safe = bisect(
        levels, RISK, 1, key=lambda x: _chance_to_pass(allowed(x), error_rate)
    )
    return allowed(levels[n_safe - 1])


def _chance_to_pass(allowed: Array, error_rate: float) -> float:
    """Return the chance that some cut passes, if each row errs at this rate."""
    waiting = np.zeros(allowed.max() + 2)  # by errors so far, of runs yet to pass
    waiting[0], passed = 1.0, 0.0
    for most in allowed:
        waiting = np.convolve(waiting, [1 - error_rate, error_rate])[:-1]
        passed += waiting[: most + 1].sum()
        waiting[: most + 1] = 0
    return passed
