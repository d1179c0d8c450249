"""Warnings that tell the user what to change. Each has a topic, so as to come once."""

from typing import NamedTuple
from warnings import warn

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skadanorm._adanorm.kernel.scaling import MISSING, Statistics, robust_moments
from skadanorm._adanorm.kernel.statistics import BLOCK
from skadanorm._adanorm.settings import Schedule
from skadanorm._base.typing import Array

# One step size serves all features, so one that is r times smaller than the largest
# needs about r^2 times the steps. From this ratio on, a fit ends long before.
HARMFUL_SCALE_RATIO = 50

# Wild values that inflate a spread by this factor are more than a heavy tail.
HARMFUL_INFLATION = 30

# With less than this share of the prior's loss left, uneven scales have done no harm.
NEGLIGIBLE_LOSS = 0.01

# Labels count as sorted if they change this much more rarely than shuffled ones would,
# over rows in which those would change so many times that it cannot be chance.
SORTED_RATIO = 10
LEAST_CHANGES = 50


def warn_after_fit(
    statistics: Statistics, schedule: Schedule, is_cut_short: bool, loss_left: float
) -> frozenset[str]:
    """Say what kept a fit from a good model; `loss_left` is a share of the prior's."""
    if is_cut_short and schedule.tol is not None:
        warn(
            f"Training reached max_iter={schedule.max_iter} before the loss levelled "
            "off. Raise max_iter or tol, or pass tol=None to run exactly max_iter "
            "epochs.",
            ConvergenceWarning,
        )
    warnings = of_scales(statistics, compares_columns=loss_left >= NEGLIGIBLE_LOSS)
    for message in warnings.values():
        warn(message)
    return frozenset(warnings)


def of_scales(statistics: Statistics, compares_columns: bool = True) -> dict[str, str]:
    """Return a warning if the features need another `standardize`."""
    if statistics.standardize == "robust":
        return {}
    if statistics.standardize:
        ratio = _column_inflation(statistics)
        message = (
            f"A few wild values make a feature's spread about {ratio:.0f} times that "
            "of its other values, so standardize=True all but mutes it. Pass "
            'standardize="robust", or clean X.'
        )
        return {"scale": message} if ratio > HARMFUL_INFLATION else {}
    remedy = (
        'Pass standardize="robust" (or standardize=True, for clean data), or scale X.'
    )
    ratio = _scale_ratio(statistics.robust) if compares_columns else 1
    if ratio > HARMFUL_SCALE_RATIO:
        message = (
            f"The largest feature is about {ratio:.0f} times the spread of a typical "
            "one, which slows learning and costs accuracy."
        )
        return {"scale": f"{message} {remedy}"}
    square = statistics.square_total / statistics.class_totals.sum()
    if square > HARMFUL_INFLATION**2 * statistics.typical_square():
        message = (
            "The largest feature values are wild: a few rows are far larger than all "
            'others. With eta0="auto" they count for less; check them.'
        )
        return {"scale": f"{message} {remedy}"}
    return {}


def _scale_ratio(robust: Array | None) -> float:
    """Return the size of the largest column over the median spread of a column.

    Both are for each row in which the column occurs: rare is not the same as small.
    """
    seen = np.empty(0) if robust is None else robust[robust[:, 6] > 0]
    if len(seen) == 0:
        return 1.0
    weight, mean, deviations = robust_moments(seen)
    squares = mean**2 + deviations / weight
    variances = _variance(weight, mean, deviations, weight.max()) * (
        weight.max() / weight
    )
    varies = variances > 1e-13 * squares  # beyond rounding error
    if not varies.any():
        return 1.0
    return float(np.sqrt(squares.max()) / np.sqrt(np.median(variances[varies])))


def _column_inflation(statistics: Statistics) -> float:
    """Return the largest ratio of a column's plain spread to its robust one."""
    assert statistics.plain is not None and statistics.robust is not None
    assert statistics.flaws is not None
    known = np.flatnonzero(statistics.robust[:, 6] >= 2 * BLOCK)
    weight, *plain = statistics.plain[known].T
    total = statistics.class_totals.sum() - statistics.flaws[known, MISSING]
    total = np.maximum(total, weight)
    sampled, mean, deviations = robust_moments(statistics.robust[known])
    deviations *= weight / np.maximum(sampled, np.finfo(float).tiny)
    inflated = _variance(weight, plain[0], plain[1], total)
    typical = _variance(weight, mean, deviations, total)
    varies = typical > 0
    return float((np.sqrt(inflated[varies]) / np.sqrt(typical[varies])).max(initial=1))


def _variance(weight: Array, mean: Array, deviations: Array, total: Array) -> Array:
    """Return that of columns with these nonzero values, in rows of the total weight."""
    absent = 1 - weight / total
    return (deviations + weight * mean**2 * absent * (absent > 1e-10)) / total


class LabelOrder(NamedTuple):
    """How often the labels of a stream have changed from one row to the next."""

    counts: Array | int = 0  # of each class, in the whole stream
    n_rows: int = 0  # since the last verdict, as is the next
    n_changes: int = 0


def of_order(
    order: LabelOrder, codes: Array, n_classes: int
) -> tuple[LabelOrder, dict[str, str]]:
    """Take more labels into account; return a warning if they seem sorted."""
    counts, n_rows, n_changes = order
    counts = counts + np.bincount(codes, minlength=n_classes)
    n_rows += len(codes)
    n_changes += int(np.count_nonzero(codes[1:] != codes[:-1]))
    expected = n_rows * (1 - np.square(counts / counts.sum()).sum())
    if expected < LEAST_CHANGES:
        return LabelOrder(counts, n_rows, n_changes), {}
    message = (
        f"The rows seem to be sorted by label: it changed {n_changes} times in "
        f"{n_rows} rows. partial_fit learns in the order given, and so favours the "
        "classes that come last. Shuffle the rows first, or call fit."
    )
    is_sorted = SORTED_RATIO * n_changes < expected
    return LabelOrder(counts), {"order": message} if is_sorted else {}
