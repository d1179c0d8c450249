"""Sparse products that cost their nonzeros, however many columns are empty.

SciPy's products, transposes and column indexing allocate arrays as long as a row.
"""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix

# Up to this width, such an array costs less than searching for each entry's column.
WIDEST_DIRECT = 2**20


def used_columns(matrix: Matrix) -> Array | None:
    """Return the sorted columns that hold entries; None if all are cheap to keep."""
    return np.unique(matrix.indices) if matrix.shape[1] > WIDEST_DIRECT else None


def select_columns(matrix: Matrix, columns: Array | None) -> Matrix:
    """Return these sorted columns of a CSR matrix; None selects them all."""
    if columns is None:
        return matrix
    places = np.searchsorted(columns, matrix.indices)
    found = np.flatnonzero(places < len(columns))
    found = found[columns[places[found]] == matrix.indices[found]]
    parts = matrix.data[found], places[found], np.searchsorted(found, matrix.indptr)
    return sp.csr_matrix(parts, shape=(matrix.shape[0], len(columns)))


def combine_rows(coefficients: Matrix, matrix: Matrix) -> Matrix:
    """Return `coefficients @ matrix`, for CSR coefficients, in the matrix's layout."""
    if not sp.issparse(matrix):
        return coefficients @ matrix
    columns = used_columns(matrix)
    product = coefficients @ select_columns(matrix, columns)
    product.sort_indices()  # or a later sum takes SciPy's wide path too
    if columns is None:
        return product
    parts = product.data, columns[product.indices], product.indptr
    return sp.csr_matrix(parts, shape=(product.shape[0], matrix.shape[1]))


def place_columns(block: Array, columns: Array, width: int) -> Matrix:
    """Return a CSR matrix that stores the dense block in these sorted columns."""
    n_rows = len(block)
    starts = np.arange(n_rows + 1) * len(columns)
    parts = block.ravel(), np.tile(columns, n_rows), starts
    return sp.csr_matrix(parts, shape=(n_rows, width))


def with_stored_zeros(matrix: Matrix, columns: Array) -> Matrix:
    """Return a CSR copy that stores every cell of these sorted columns."""
    if len(columns) == 0:
        return sp.csr_matrix(matrix, copy=True)
    zeros = np.zeros((matrix.shape[0], len(columns)), matrix.dtype)
    own, added = matrix.tocoo(), place_columns(zeros, columns, matrix.shape[1]).tocoo()
    # Unlike a sum of matrices, the sum of repeated entries keeps its zeros.
    places = np.append(own.row, added.row), np.append(own.col, added.col)
    return sp.csr_matrix((np.append(own.data, added.data), places), matrix.shape)


def scale_columns(block: Matrix, scales: Array) -> Matrix:
    """Multiply each column."""
    if not sp.issparse(block):
        return block * scales
    data = block.data * scales[block.indices]
    return sp.csr_matrix((data, block.indices, block.indptr), block.shape)


def dense_columns(matrix: Matrix, columns: Array) -> Array:
    """Return these sorted columns of a dense or CSR matrix, as an array."""
    if sp.issparse(matrix):
        return select_columns(matrix, columns).toarray()
    return matrix[:, columns]
