"""Warnings that tell the user which parameter to change."""

import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skadanorm._adanorm.settings import Schedule
from skadanorm._adanorm.training import Training
from skadanorm._progress import CallbackSupportMixin
from skadanorm._typing import Array, Matrix

# One step size serves all features, so one that is r times smaller than the largest
# needs about r^2 times the steps. From this ratio on, a fit ends long before.
HARMFUL_SCALE_RATIO = 50

# With less than this share of the prior's loss left, uneven scales have done no harm.
NEGLIGIBLE_LOSS = 0.01

# Enough to tell a ratio of scales, at no noticeable cost.
SAMPLED_ROWS = 200

# From a function that `fit` calls to the user's line; callbacks add a decorator.
CALLER = 5 if hasattr(CallbackSupportMixin, "set_callbacks") else 4


def warn_of_max_iter(schedule: Schedule, stacklevel: int = CALLER) -> None:
    """Say that training was cut short, unless the user asked for just that."""
    if schedule.tol is not None:
        warnings.warn(
            f"Training reached max_iter={schedule.max_iter} before the loss levelled "
            "off. Raise max_iter or tol, or pass tol=None to run exactly max_iter "
            "epochs.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def warn_about(training: Training) -> None:
    """Say what kept a finished run from a good fit, if anything did."""
    if training.is_over and not training.has_converged:
        warn_of_max_iter(training.schedule, CALLER + 1)
    negligible = NEGLIGIBLE_LOSS * training.state.prior_loss(training.rule)
    if training.rule.standardize or training.loss_curve[-1] < negligible:
        return
    visits = training.epochs.visits
    ratio = _scale_ratio(training.X[visits[:: len(visits) // SAMPLED_ROWS + 1]])
    if ratio > HARMFUL_SCALE_RATIO:
        warnings.warn(
            f"The largest feature is about {ratio:.0f} times the spread of a typical "
            "one, which slows learning and costs accuracy. Pass standardize=True, or "
            "scale X first.",
            UserWarning,
            stacklevel=CALLER,
        )


def _scale_ratio(sample: Matrix) -> float:
    """Return the size of the largest column over the median spread of a column.

    Both are for each row in which the column occurs: rare is not the same as small.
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
    largest = (squares / np.maximum(counts, 1)).max()
    return float(np.sqrt(largest / np.median(deviations[varies] / counts[varies])))
