"""Whether two sets of rows could have come from one source.

If they did, a row of one is about as near to the other as the other's own rows are to
each other. That needs no model, and holds for any scale and number of columns.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from skadanorm._base.typing import Array, Matrix

SAMPLED_ROWS = 500  # of each set, so that the cost does not grow with the data
FEWEST_ROWS = 10  # to tell how far a set's own rows are from each other
# Half the rows must be this many times as far as nine in ten of the other's own are.
FAR = 2.0


def lie_apart(first: Matrix, second: Matrix, *, by_direction: bool) -> bool:
    """Whether most rows of either set are far from every row of the other."""
    n_first = min(first.shape[0], SAMPLED_ROWS)
    if n_first == 0 or second.shape[0] == 0:
        return False
    rows = _comparable(stack_rows(_sample(first), _sample(second)), by_direction)
    distances = euclidean_distances(rows)
    one, other = slice(n_first), slice(n_first, None)
    return any(
        _is_far(distances[a, b], distances[b, b])
        for a, b in [(one, other), (other, one)]
    )


def stack_rows(first: Matrix, second: Matrix) -> Matrix:
    """Return the rows of both, as CSR if either is sparse."""
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([sp.csr_matrix(first), sp.csr_matrix(second)], format="csr")
    return np.concatenate([first, second])


def _sample(X: Matrix) -> Matrix:
    size = min(X.shape[0], SAMPLED_ROWS)
    return X[np.random.default_rng(0).choice(X.shape[0], size, replace=False)]


def _comparable(rows: Matrix, by_direction: bool) -> Matrix:
    """Return the rows without NaN, near enough to zero for distances to keep digits."""
    rows = rows.astype(np.float64)
    np.nan_to_num(rows.data if sp.issparse(rows) else rows, copy=False)
    if by_direction:
        rows = normalize(rows)
    return rows if sp.issparse(rows) else rows - np.median(rows, axis=0)


def _is_far(to_others: Array, among_others: Array) -> bool:
    # Copies of a row say nothing of how far apart the rows are. Rounding leaves them
    # about 1e-8 of the rows' length from each other.
    is_copy = among_others <= 1e-6 * among_others.max()
    spacings = np.where(is_copy, np.inf, among_others).min(axis=1)
    if len(spacings) < FEWEST_ROWS or np.isinf(spacings).any():
        return False
    is_far = to_others.min(axis=1) > FAR * np.quantile(spacings, 0.9)
    # A few far rows may be outliers, unless they are the whole set.
    return bool(is_far.all() or 2 * is_far.sum() >= max(len(is_far), FEWEST_ROWS))
