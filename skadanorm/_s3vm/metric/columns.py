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
