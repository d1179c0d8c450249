"""AdaNorm's statistics of two sets of rows, merged into those of both."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from skadanorm._adanorm.kernel.scaling import Statistics
from skadanorm._adanorm.kernel.statistics import BLOCK, WILD
from skadanorm._base.typing import Array

# The weight, the mean and the summed squared deviation of each column's values.
Moments: TypeAlias = tuple[Array, Array, Array]


def merge_statistics(a: Statistics, b: Statistics) -> Statistics:
    """Both must share a weight unit."""
    plain = None
    if a.plain is not None and b.plain is not None:
        plain = np.column_stack(_pool(tuple(a.plain.T), tuple(b.plain.T)))
    return replace(
        a,
        class_totals=a.class_totals + b.class_totals,
        plain=plain,
        flaws=None if a.flaws is None else a.flaws + b.flaws,
        robust=_merge_robust(a.robust, b.robust, about_zero=False),
        norms=_merge_robust(a.norms, b.norms, about_zero=True),
        pairs=_merge_pairs(a.pairs, b.pairs),
        n_rows=a.n_rows + b.n_rows,
    )


def _merge_pairs(a: Array | None, b: Array | None) -> Array | None:
    """As `note_value` in kernel/statistics.pyx, for each value that `b` has kept."""
    if a is None or b is None:
        return None
    first, second = a.T
    for value in b.T:
        first = np.where(first == 0, value, first)
        is_new = (value != 0) & (value != first) & (value != second)
        second = np.where(is_new, np.where(second == 0, value, np.inf), second)
    return np.column_stack([first, second])


def _pool(first: tuple[Array, ...], second: tuple[Array, ...]) -> Moments:
    """Return the moments of two groups together."""
    pooled = first[0] + second[0]
    share, gap = _divide(second[0], pooled), second[1] - first[1]
    between = first[0] * share * gap**2
    return pooled, first[1] + share * gap, first[2] + second[2] + between


def _merge_robust(a: Array | None, b: Array | None, about_zero: bool) -> Array | None:
    """Pool them; but a side too short to have seen through wild values may yield."""
    if a is None or b is None:
        return None
    sides = np.array([_pool(tuple(side.T[:3]), tuple(side.T[3:6])) for side in (a, b)])
    weight, mean, deviations = sides.transpose(1, 0, 2)
    variance = _divide(deviations, weight)
    centers = 0 * mean if about_zero else mean
    own, about_other = (variance + (mean - c) ** 2 for c in (centers, centers[::-1]))
    yields = (np.array([a[:, 6], b[:, 6]]) < 2 * BLOCK) & (own[::-1] > 0)
    yields &= about_other > WILD**2 * own[::-1]
    yields &= ~yields[::-1]
    mean, variance = (np.where(yields, v[::-1], v) for v in (mean, variance))
    pooled = _pool(*zip(weight, mean, variance * weight, strict=True))
    return np.column_stack([*pooled, np.zeros((len(a), 3)), a[:, 6] + b[:, 6]])


def _divide(numerator: Array, denominator: Array) -> Array:
    """Divide, with zero where the denominator is zero."""
    result = np.zeros(numerator.shape)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)
