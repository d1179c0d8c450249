"""The gradient of a mini-batch, held back until its step."""

from libc.string cimport memset

from skadanorm._adanorm.kernel.reader cimport Row
from skadanorm._adanorm.kernel.vectors cimport add_scaled


# For sparse rows, only the listed columns are nonzero.
cdef struct Gradient:
    double* values  # by class for dense rows, by column for sparse ones
    ptrdiff_t* columns
    char* is_listed
    ptrdiff_t size, k


cdef inline void gather_sparse(
    Gradient* gradient, const Row* row, const double* slopes
) noexcept nogil:
    cdef ptrdiff_t j, c, column
    for j in range(row.size):
        column = row.columns[j]
        if not gradient.is_listed[column]:
            gradient.is_listed[column] = True
            gradient.columns[gradient.size] = column
            gradient.size += 1
        for c in range(gradient.k):
            gradient.values[column * gradient.k + c] += slopes[c] * row.values[j]


cdef inline void flush_sparse(
    Gradient* gradient, double* table, double to_v, double to_u
) noexcept nogil:
    cdef ptrdiff_t j, column, k = gradient.k
    for j in range(gradient.size):
        column = gradient.columns[j]
        add_scaled(table + 2 * k * column, to_v, gradient.values + k * column, k)
        add_scaled(table + 2 * k * column + k, to_u, gradient.values + k * column, k)
        memset(gradient.values + k * column, 0, k * sizeof(double))
        gradient.is_listed[column] = False
    gradient.size = 0
