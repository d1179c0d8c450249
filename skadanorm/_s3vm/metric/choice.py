"""What ``metric="auto"`` means for some rows. It needs no label.

Plain distances suit rows whose columns are measurements of one kind: pixels, signals,
embeddings, word counts. Anything else is a table, whose metric must be learned.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array, Matrix

SAMPLED_ROWS = 300  # plenty to tell a column's range
FEWEST_SIGNALS = 48  # fewer columns are seldom all of one kind, and cheap to learn from
FEWEST_LEVELS = 6  # a column with fewer values holds codes
# Of the columns' ranges, the widest may be this many times the lower quartile.
RANGE_RATIO = 10


def sample_of(X: Matrix, positions: Array) -> Matrix:
    """Return some of these rows to judge by, and one with a missing cell, if any."""
    some = positions[:: len(positions) // SAMPLED_ROWS + 1]
    if np.isnan(X.sum()):
        has_gap = np.isnan(np.ravel(X.sum(axis=1)))[positions]
        some = np.append(positions[has_gap][:1], some)
    return X[some]


def suitable_metric(sample: Matrix) -> str:
    """Return "euclidean" or "learned", for rows of which this is a sample."""
    cells = sp.csr_matrix(sample, dtype=np.float64, copy=True)
    cells.eliminate_zeros()
    if cells.nnz == 0 or np.isnan(cells.data).any():
        return "learned"
    lengths, is_whole = row_norms(cells), (cells.data == cells.data.round()).all()
    if not is_whole and np.allclose(lengths[lengths > 0], 1, atol=0.01):
        return "euclidean"
    n_rows, width = cells.shape
    if width >= 1000 and cells.nnz <= 0.05 * n_rows * width:
        # Many words recur in a text. A table has a few numbers beside its categories.
        n_counted = len(np.unique(cells.indices[cells.data > 1]))
        return "euclidean" if is_whole and n_counted >= FEWEST_SIGNALS else "learned"
    columns = np.sort(cells.toarray(), axis=0)
    n_levels = 1 + np.count_nonzero(np.diff(columns, axis=0), axis=0)
    columns, n_levels = columns[:, n_levels > 1], n_levels[n_levels > 1]
    if len(n_levels) < FEWEST_SIGNALS or np.median(n_levels) < FEWEST_LEVELS:
        return "learned"
    ranges = np.ptp(columns, axis=0)[n_levels >= FEWEST_LEVELS]
    deviations = np.quantile(columns.std(axis=0), [0.25, 0.75])
    is_standardized = np.allclose(deviations, 1, atol=0.2)
    is_alike = ranges.max() < RANGE_RATIO * np.quantile(ranges, 0.25)
    return "euclidean" if is_alike and not is_standardized else "learned"
