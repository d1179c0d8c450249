# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Compiled parts of ordering rows by their content."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

import numpy as np


cdef extern from "projection.h" nogil:
    double project_singles(const float* x, const double* d, ptrdiff_t n, double* square)
    double project_doubles(const double* x, const double* d, ptrdiff_t n, double* square)


ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    # The SplitMix64 finaliser.
    bits = (bits + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double direction(Py_ssize_t column) noexcept nogil:
    return <double><int64_t>scramble(column) * 1e-19


cdef inline double or_zero(double value) noexcept nogil:
    return 0 if isnan(value) else value


cdef inline int compare_values(double a, double b) noexcept nogil:
    """NaN equals NaN, and follows every number."""
    if a != a or b != b:
        return (a != a) - (b != b)
    return (a > b) - (a < b)


def dense_keys(const real[:, ::1] X, double[::1] keys, double[::1] squares):
    """Project every row on one fixed, irregular direction, with NaN as 0.

    The same read of the row gives its squared norm.
    """
    cdef Py_ssize_t i, j, width = X.shape[1]
    cdef const real* row
    cdef double[::1] weights = np.empty(width)
    with nogil:
        for j in range(width):
            weights[j] = direction(j)
        for i in range(X.shape[0]):
            row = &X[i, 0]
            if real is float:
                keys[i] = project_singles(row, &weights[0], width, &squares[i])
            else:
                keys[i] = project_doubles(row, &weights[0], width, &squares[i])
            if isnan(keys[i]):  # apart, so that the usual loop vectorises
                keys[i] = 0
                for j in range(width):
                    keys[i] += or_zero(row[j]) * weights[j]


def sparse_keys(
    const real[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    double[::1] keys,
    double[::1] squares,
):
    """As `dense_keys`, for CSR rows."""
    cdef Py_ssize_t i, at
    cdef double total, square
    with nogil:
        for i in range(keys.shape[0]):
            total = square = 0
            for at in range(indptr[i], indptr[i + 1]):
                total += or_zero(data[at]) * direction(indices[at])
                square += <double>data[at] * data[at]
            keys[i], squares[i] = total, square


cdef int compare(
    const real* data,
    const index* indices,
    const index* indptr,
    Py_ssize_t width,
    int64_t a,
    int64_t b,
) noexcept nogil:
    """Compare two rows lexicographically; `indptr` is NULL for dense rows."""
    cdef Py_ssize_t i, j, column_a, column_b
    cdef real value_a, value_b
    cdef int side
    if indptr == NULL:
        for j in range(width):
            side = compare_values(data[a * width + j], data[b * width + j])
            if side:
                return side
        return 0
    i, j = indptr[a], indptr[b]
    while i < indptr[a + 1] or j < indptr[b + 1]:
        column_a = indices[i] if i < indptr[a + 1] else width
        column_b = indices[j] if j < indptr[b + 1] else width
        value_a = data[i] if column_a <= column_b else 0
        value_b = data[j] if column_b <= column_a else 0
        side = compare_values(value_a, value_b)
        if side:
            return side
        i += column_a <= column_b
        j += column_b <= column_a
    return 0


def break_ties(
    const real[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    Py_ssize_t width,
    const int32_t[::1] codes,
    const double[::1] keys,
    int64_t[::1] rows,
    uint8_t[::1] is_first,
):
    """Sort the rows of each run of equal `keys`, and flag the first of equal rows.

    It is a three-way quicksort by label, then content, which takes linear time on
    duplicates. The flags also bound the parts that are still to be sorted.
    Dense rows come flattened in `data`, with an empty `indptr`.
    """
    cdef Py_ssize_t start = 0, low, at, high, n = rows.shape[0]
    cdef int64_t pivot
    cdef int side
    cdef const real* values = &data[0] if data.shape[0] else NULL
    cdef const index* columns = &indices[0] if indices.shape[0] else NULL
    cdef const index* starts = &indptr[0] if indptr.shape[0] else NULL
    with nogil:
        while start < n:
            low, at, high = start, start, start + 1
            while high < n and keys[high] == keys[start] and not is_first[high]:
                high += 1
            pivot = rows[start + scramble(high - start) % <uint64_t>(high - start)]
            while at < high:
                side = codes[rows[at]] - codes[pivot]
                if side == 0 and rows[at] != pivot:
                    side = compare(values, columns, starts, width, rows[at], pivot)
                if side > 0:
                    high -= 1
                    rows[at], rows[high] = rows[high], rows[at]
                    continue
                if side < 0:
                    rows[at], rows[low] = rows[low], rows[at]
                    low += 1
                at += 1
            is_first[low] = True
            if low == start:
                start = high
            elif high < n:
                is_first[high] = True
