# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Squared distances between rows, which keep their precision far from the origin."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

import numpy as np

cdef extern from "../../_base/vectors.h" nogil:
    double squared_gap(const double* a, const double* b, Py_ssize_t n)

# Operations between two looks for Ctrl-C: some tens of milliseconds.
cdef Py_ssize_t WORK_BETWEEN_SIGNALS = 30_000_000

# The quick sparse formula subtracts from a squared norm. A result below this share of
# the norm has lost three digits, and is computed again from differences.
cdef double CANCELLATION = 1e-3


@cython.final
cdef class RowTable:
    """Dense or CSR rows in float64, and their distances to one of them, the origin."""

    def __init__(self, X):
        self.n_rows, self.width = X.shape
        self.is_sparse = not isinstance(X, np.ndarray)
        self.origin = -1
        if self.is_sparse:
            self.values = np.ascontiguousarray(X.data, np.float64)
            self.columns = np.ascontiguousarray(X.indices, np.int64)
            self.starts = np.ascontiguousarray(X.indptr, np.int64)
            self.origin_values = np.zeros(self.width)
        else:
            self.values = np.ascontiguousarray(X, np.float64).reshape(-1)

    def between(self, const int64_t[::1] origins, const int64_t[::1] targets):
        """Return the squared distance from each of `origins` to each of `targets`."""
        result = np.empty((origins.shape[0], targets.shape[0]))
        cdef double[:, ::1] distances = result
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(origins.shape[0]):
                self.set_origin(origins[i])
                for j in range(targets.shape[0]):
                    distances[i, j] = self.distance_to(targets[j])
                self.spend(targets.shape[0])
        return result

    cdef int spend(self, Py_ssize_t work) except -1 nogil:
        """Count work done without the GIL, and let a signal through now and then."""
        self.work += work
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef void set_origin(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t at
        if self.is_sparse and row != self.origin:
            if self.origin >= 0:
                for at in range(self.starts[self.origin], self.starts[self.origin + 1]):
                    self.origin_values[self.columns[at]] = 0
            self.origin_norm = 0
            for at in range(self.starts[row], self.starts[row + 1]):
                self.origin_values[self.columns[at]] = self.values[at]
                self.origin_norm += self.values[at] * self.values[at]
        self.origin = row

    cdef double distance_to(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t at
        cdef double value, distance = self.origin_norm
        if not self.is_sparse:
            self.work += self.width
            return squared_gap(
                &self.values[self.origin * self.width],
                &self.values[row * self.width],
                self.width,
            )
        self.work += self.starts[row + 1] - self.starts[row]
        for at in range(self.starts[row], self.starts[row + 1]):
            value = self.values[at]
            distance += value * (value - 2 * self.origin_values[self.columns[at]])
        if distance > CANCELLATION * self.origin_norm:
            return distance
        return self._merged_distance_to(row)

    cdef double _merged_distance_to(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t i = self.starts[self.origin], j = self.starts[row]
        cdef Py_ssize_t i_stop = self.starts[self.origin + 1]
        cdef Py_ssize_t j_stop = self.starts[row + 1]
        cdef Py_ssize_t column_i, column_j
        cdef double gap, distance = 0
        while i < i_stop or j < j_stop:
            column_i = self.columns[i] if i < i_stop else self.width
            column_j = self.columns[j] if j < j_stop else self.width
            gap = 0
            if column_i <= column_j:
                gap += self.values[i]
                i += 1
            if column_j <= column_i:
                gap -= self.values[j]
                j += 1
            distance += gap * gap
        return distance
