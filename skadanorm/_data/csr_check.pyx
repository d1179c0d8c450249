# cython: language_level=3, boundscheck=False, wraparound=False
"""A check of a CSR matrix that is quick enough for a single row."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t


def is_canonical(indices, indptr, int64_t width):
    """Whether the rows of a CSR matrix use up `indices`, each rising below `width`."""
    if indices.itemsize == 4:  # Cython's own dispatch would cost more than the check
        return rows_rise[int32_t](indices, indptr, width)
    return rows_rise[int64_t](indices, indptr, width)


cdef bint rows_rise(
    const index_t[::1] indices, const index_t[::1] indptr, int64_t width
) noexcept:
    cdef ptrdiff_t row, at, n_rows = indptr.shape[0] - 1
    cdef int64_t last
    if indptr[0] != 0 or indptr[n_rows] != indices.shape[0]:
        return False
    for row in range(n_rows):
        if not indptr[row] <= indptr[row + 1] <= indices.shape[0]:
            return False
        last = -1
        for at in range(indptr[row], indptr[row + 1]):
            if not last < indices[at] < width:
                return False
            last = indices[at]
    return True
