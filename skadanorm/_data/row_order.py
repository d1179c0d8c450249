"""The distinct rows of a data set, in an order that depends on their content alone.

Training on these makes `fit` blind to the order of rows, and makes a weight of k the
same as k copies.
"""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._data import content_order


def distinct_rows(
    X: Matrix, codes: Array, weights: Array, keys: Array | None = None
) -> tuple[Array, Array]:
    """Return an int64 index for each distinct (row, label), and its summed weight.

    Rows of zero weight are dropped. X is not copied. `keys` are its `content_keys`.
    """
    keys = content_keys(X) if keys is None else keys
    rows = np.argsort(keys).astype(np.int64, copy=False)
    if not weights.all():
        rows = rows[weights[rows] > 0]
    keys = keys[rows]
    if (keys[1:] != keys[:-1]).all():
        return rows, weights[rows]

    if sp.issparse(X):
        layout = X.data, X.indices, X.indptr
    else:
        layout = X.reshape(-1), np.empty(0, np.int32), np.empty(0, np.int32)
    is_first = np.zeros(len(rows), np.uint8)
    content_order.break_ties(*layout, X.shape[1], codes, keys, rows, is_first)
    starts = np.flatnonzero(is_first)
    return rows[starts], np.add.reduceat(weights[rows], starts)


def content_keys(X: Matrix) -> Array:
    """Hash rows by a projection, whose order survives a change of unit or origin."""
    return keys_and_squares(X)[0]


def keys_and_squares(X: Matrix) -> tuple[Array, Array]:
    """Return `content_keys` and the rows' squared norms, from one pass over X."""
    keys, squares = np.empty(X.shape[0]), np.empty(X.shape[0])
    if sp.issparse(X):
        content_order.sparse_keys(X.data, X.indices, X.indptr, keys, squares)
    else:
        content_order.dense_keys(X, keys, squares)
    return keys, squares
