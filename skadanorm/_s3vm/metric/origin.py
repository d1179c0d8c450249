"""A point among the centres, from which to measure data that lies far from zero."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import LARGEST_VALUE
from skadanorm._data.row_order import content_keys
from skadanorm._s3vm.metric.columns import select_columns

SAMPLED_CENTERS = 32
# A sparse column is moved only if its range is below this share of its size.
NARROW_RANGE = 1e-2


def dense_origin(centers: Array, dtype: Any) -> Array:
    """Return a median, which outliers cannot move, rounded so that `dtype` holds it."""
    if len(centers) == 0:
        return np.zeros(centers.shape[1])
    point = np.median(_sample(centers), axis=0).astype(np.float64)
    if np.abs(point).max() > LARGEST_VALUE[np.dtype(dtype)]:
        return point
    return point.astype(dtype).astype(np.float64)


def sparse_origin(centers: Matrix) -> Matrix:
    """Return one CSR row, nonzero only in columns such as a timestamp's."""
    sample = _sample(centers)
    columns, counts = np.unique(sample.indices, return_counts=True)
    columns = columns[counts == sample.shape[0]]
    values = select_columns(sample, columns).toarray()
    if len(columns):
        is_far = np.ptp(values, axis=0) < NARROW_RANGE * np.abs(values[0])
        columns, values = columns[is_far], values[0, is_far]
    parts = values.ravel(), columns, [0, len(columns)]
    return sp.csr_matrix(parts, shape=(1, centers.shape[1]), dtype=np.float64)


def add_to_rows(matrix: Matrix, row: Matrix) -> Matrix:
    """Add one sparse row to every row of a sparse matrix."""
    if row.nnz == 0:
        return matrix
    return matrix + row[np.zeros(matrix.shape[0], np.intp)]


def row_keys(rows: Matrix, origin_rows: Matrix) -> Array:
    """Return a number that equal rows share.

    It is a projection, in which a column far from zero would drown the others.
    """
    if sp.issparse(rows):
        return content_keys(add_to_rows(rows, -sparse_origin(origin_rows)))
    origin = dense_origin(origin_rows, rows.dtype)
    return content_keys(np.subtract(rows, origin, order="C"))


def first_copies(rows: Matrix) -> Array:
    """Return the position of the first row that is equal to each."""
    return first_of_each(row_keys(rows, rows))


def first_of_each(keys: Array) -> Array:
    """Return the position of the first key that is equal to each."""
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[groups]


def deal(codes: Array, n_folds: int, rows: Matrix | None = None) -> Array:
    """Return stratified folds. Equal `rows` share one, whatever their labels."""
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % n_folds
    return folds if rows is None else folds[first_copies(rows)]


def _sample(centers: Matrix) -> Matrix:
    return centers[:: centers.shape[0] // SAMPLED_CENTERS + 1]
