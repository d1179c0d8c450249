"""Warnings that tell the user which parameter to change."""

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skadanorm._adanorm.settings import Schedule
from skadanorm._adanorm.training import Training
from skadanorm._base.typing import Array, Matrix
from skadanorm._base.warnings import warn_caller

# One step size serves all features, so one that is r times smaller than the largest
# needs about r^2 times the steps. From this ratio on, a fit ends long before.
HARMFUL_SCALE_RATIO = 50

# With less than this share of the prior's loss left, uneven scales have done no harm.
NEGLIGIBLE_LOSS = 0.01

# Enough to tell a ratio of scales, at no noticeable cost.
SAMPLED_ROWS = 200


def warn_of_max_iter(schedule: Schedule) -> None:
    """Say that training was cut short, unless the user asked for just that."""
    if schedule.tol is not None:
        warn_caller(
            f"Training reached max_iter={schedule.max_iter} before the loss levelled "
            "off. Raise max_iter or tol, or pass tol=None to run exactly max_iter "
            "epochs.",
            ConvergenceWarning,
        )


def warn_about(training: Training) -> None:
    """Say what kept a finished run from a good fit, if anything did."""
    if training.is_over and not training.has_converged:
        warn_of_max_iter(training.schedule)
    negligible = NEGLIGIBLE_LOSS * training.state.prior_loss(training.rule)
    if training.rule.standardize or training.loss_curve[-1] < negligible:
        return
    visits = training.epochs.visits
    sample = training.X[visits[:: len(visits) // SAMPLED_ROWS + 1]]
    ratio = _scale_ratio(sample, training.state.frame.row_square / sample.shape[1])
    if ratio > HARMFUL_SCALE_RATIO:
        warn_caller(
            f"The largest feature is about {ratio:.0f} times the spread of a typical "
            "one, which slows learning and costs accuracy. Pass standardize=True, or "
            "scale X first.",
        )


def _scale_ratio(sample: Matrix, mean_square: float) -> float:
    """Return the size of the largest column over the median spread of a column.

    Both are for each row in which the column occurs: rare is not the same as small.
    The `mean_square` of all values of X reveals outliers that the sample missed.
    """
    n_rows = sample.shape[0]
    if sp.issparse(sample):
        sample.eliminate_zeros()
        columns = np.unique(sample.indices, return_inverse=True)[1]
        counts = np.bincount(columns)
        values: Array = sample.data.astype(np.float64)
        sums, squares = np.bincount(columns, values), np.bincount(columns, values**2)
        deviations = squares - sums**2 / n_rows
    else:
        counts = np.count_nonzero(sample, axis=0)
        squares = np.einsum("ij,ij->j", sample, sample, dtype=np.float64)
        deviations = n_rows * sample.var(axis=0, dtype=np.float64)
    varies = deviations > 1e-13 * squares  # beyond rounding error
    if not varies.any():
        return 1.0
    largest = (squares / np.maximum(counts, 1)).max(initial=mean_square)
    return float(np.sqrt(largest / np.median(deviations[varies] / counts[varies])))
