# cython: language_level=3, boundscheck=False, wraparound=False
"""A product of two sparse matrices whose result is dense."""

from libc.stdint cimport int32_t, int64_t


def add_product(
    const double[::1] left_data,
    const int32_t[::1] left_indices,
    const int64_t[::1] left_indptr,
    const double[::1] right_data,
    const int32_t[::1] right_indices,
    const int64_t[::1] right_indptr,
    double[:, ::1] out,
):
    """Add left @ right, both CSR, to `out`. SciPy would build a sparse result first."""
    cdef Py_ssize_t row, at, other
    cdef int32_t feature
    cdef double value
    with nogil:
        for row in range(out.shape[0]):
            for at in range(left_indptr[row], left_indptr[row + 1]):
                feature, value = left_indices[at], left_data[at]
                for other in range(right_indptr[feature], right_indptr[feature + 1]):
                    out[row, right_indices[other]] += value * right_data[other]
