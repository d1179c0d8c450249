# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The coefficients and their average, in a form that a step changes only in part.

With the two halves V and U of the table,

    coefficients  = soft(scale * V            + shift * mean,         threshold)
    their average = soft(fade * U + share * V + average_shift * mean, average_threshold)

`mean` is the part of the features' scaled centre that sparse rows do not subtract.
`soft` moves a value towards zero by the threshold, which is the L1 penalty's sum over
the steps. A model has either a mean or a threshold.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy as np

from skadanorm._adanorm.kernel.buffers cimport (
    change_doubles, holds_doubles, read_doubles
)
from skadanorm._adanorm.kernel.reader cimport lazy_mean
from skadanorm._adanorm.kernel.vectors cimport soft


class NeedsAllColumns(Exception):
    """Training on some columns of a model came to a point where all of them change."""


@cython.auto_pickle(False)
cdef class Table:
    cdef load(self, iterate, scaling):
        """Point to the arrays of both, which must keep them while this is in use."""
        cdef Py_buffer table
        PyObject_GetBuffer(iterate.table, &table, PyBUF_RECORDS)
        self.width, self.k = table.shape[0], table.shape[2]
        self.cells = <double*>table.buf if holds_doubles(&table) else NULL
        self.column_stride = table.strides[0] // sizeof(double)
        self.half_stride = table.strides[1] // sizeof(double)
        self.class_stride = table.strides[2] // sizeof(double)
        PyBuffer_Release(&table)
        if self.cells == NULL:
            raise ValueError("The table of coefficients must hold float64.")
        self.shift = change_doubles(iterate.lazy_terms)
        self.average_shift = self.shift + self.k
        self.v_dot_mean = self.shift + 2 * self.k
        self.average_dot_mean = self.shift + 3 * self.k
        self.is_part, self.has_lazy_means = iterate.is_part, scaling.lazy_square > 0
        if self.has_lazy_means:
            self.column_centers = read_doubles(scaling.center)
            self.column_scales = read_doubles(scaling.scale)
            self.largest_lazy_mean = scaling.largest_lazy_mean
        self.scale, self.fade, self.share = iterate.factors
        self.threshold, self.average_threshold = iterate.thresholds
        self.square_norm, self.absolute_norm = iterate.norms

    cdef store(self, iterate):
        iterate.factors = self.scale, self.fade, self.share
        iterate.thresholds = self.threshold, self.average_threshold
        iterate.norms = self.square_norm, self.absolute_norm

    cdef int fold(self) except -1 nogil:
        """Make V and U the two arguments of `soft`."""
        cdef ptrdiff_t c, j, half = self.half_stride
        cdef double scale = self.scale, fade = self.fade, share = self.share
        cdef double mean = 0, square = 0
        cdef double* cell
        if self.is_part:
            with gil:
                raise NeedsAllColumns
        memset(self.v_dot_mean, 0, self.k * sizeof(double))
        memset(self.average_dot_mean, 0, self.k * sizeof(double))
        for j in range(self.width):
            if self.has_lazy_means:
                mean = lazy_mean(
                    self.column_centers[j],
                    self.column_scales[j],
                    self.largest_lazy_mean,
                )
            for c in range(self.k):
                cell = self.cells + j * self.column_stride + c * self.class_stride
                cell[half] = fade * cell[half] + share * cell[0]
                cell[0] *= scale
                if mean != 0:
                    cell[0] += self.shift[c] * mean
                    cell[half] += self.average_shift[c] * mean
                    self.v_dot_mean[c] += cell[0] * mean
                    self.average_dot_mean[c] += cell[half] * mean
                square += cell[0] * cell[0]
        memset(self.shift, 0, self.k * sizeof(double))
        memset(self.average_shift, 0, self.k * sizeof(double))
        self.scale, self.fade, self.share = 1, 1, 0
        if self.threshold == 0:
            self.square_norm = square
        return 0

    cdef int measure(self, double kept_threshold) except -1 nogil:
        """Fold, and find the norms under a threshold, which no step can keep track of.

        The thresholds shrink to the given share, and the model stays as it is. That
        forgets for how long a coefficient has been zero.
        """
        cdef ptrdiff_t c, j, half = self.half_stride
        cdef double value, square = 0, absolute = 0, lost = 1 - kept_threshold
        cdef double* cell
        self.fold()
        if self.threshold == 0:
            return 0
        for j in range(self.width):
            for c in range(self.k):
                cell = self.cells + j * self.column_stride + c * self.class_stride
                value = soft(cell[0], self.threshold)
                square += value * value
                absolute += fabs(value)
                if lost > 0:
                    cell[0] = kept_threshold * cell[0] + lost * value
                    value = soft(cell[half], self.average_threshold)
                    cell[half] = kept_threshold * cell[half] + lost * value
        self.square_norm, self.absolute_norm = square, absolute
        self.threshold *= kept_threshold
        self.average_threshold *= kept_threshold
        return 0


def fold(iterate, scaling, double kept_threshold=1):
    """Bring the table to its plain form, and its norms and products up to date."""
    cdef Table table = Table()
    table.load(iterate, scaling)
    with nogil:
        table.measure(kept_threshold)
    table.store(iterate)


def combine(
    const double[:, :, :] table,
    const int64_t[::1] slots,
    double of_v,
    double of_u,
    double threshold,
):
    """Return `soft(of_v * V + of_u * U, threshold)` for the slots, or for None all.

    The row for a slot of -1 is arbitrary.
    """
    cdef bint takes_all = slots is None
    cdef ptrdiff_t i, c, slot, n = table.shape[0] if takes_all else slots.shape[0]
    result = np.empty((n, table.shape[2]))
    cdef double[:, ::1] out = result
    for i in range(n):
        slot = i if takes_all else max(slots[i], 0)
        for c in range(table.shape[2]):
            out[i, c] = soft(
                of_v * table[slot, 0, c] + of_u * table[slot, 1, c], threshold
            )
    return result
