"""A warning for tables whose units would wreck plain distances."""

from warnings import warn

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.prototypes import Rows, is_mostly_zero

FEWEST_ROWS = 20  # to tell a column's scale from
SAMPLED_ROWS = 300
# Past this ratio the narrow columns add under a thousandth to a squared distance.
HARMFUL_RATIO = 30


def sample_rows(rows: Rows) -> Array:
    """Return some rows to judge by; none of wide sparse data, which has one unit."""
    if len(rows) == 0 or is_mostly_zero(rows):
        return np.empty((0, 0))
    sample = rows.take(slice(None, None, len(rows) // SAMPLED_ROWS + 1)).features()
    return sample.toarray() if sp.issparse(sample) else sample


def warn_of_scales(sample: Array, metric: str) -> None:
    """Compare the bulk of the widest column with the whole range of narrow ones.

    Columns that seldom vary, such as an image's corners, say nothing of units, and a
    few dead ones are common in embeddings.
    """
    if metric != "euclidean" or len(sample) < FEWEST_ROWS:
        return
    low, high = np.quantile(sample, [0.05, 0.95], axis=0)
    ranges = np.ptp(sample, axis=0)[high > low]
    if len(ranges) == 0:
        return
    ratio = (high - low).max() / np.quantile(ranges, 0.1, method="lower")
    if ratio > HARMFUL_RATIO:
        warn(
            f"The columns of X differ in scale by a factor of {ratio:.2g}, so "
            "distances all but ignore the narrow ones. For a table, use "
            'metric="learned" with the default solver, or rescale the columns.'
        )
