# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The paper's update, on rows and edges that are already drawn.

With the step size 1 / t, the iterate after t steps is C * L / t times the plain sum of
the updates. The budgets hold that sum, so no step has to shrink every coefficient.
"""

cimport cython
from libc.math cimport INFINITY, exp
from libc.stdint cimport int32_t, int64_t

import numpy as np

from skadanorm._s3vm.sgd.budget cimport LAGS, OWN_LAGS, OWN_SUMS, SUMS, Budget, tie


@cython.final
cdef class Stepper:
    """Takes steps on two budgets that share a table, whose rows have these `codes`.

    `strength` is C * L and `graph_ratio` is C_graph / C. Each new iterate enters the
    average with `iterate_weight`. The other arguments are fields of `SGDState`.
    """

    cdef Budget labeled, unlabeled
    cdef const int32_t[::1] codes
    cdef double strength, graph_ratio, iterate_weight
    cdef double[::1] hinge_change, edge_change
    cdef Py_ssize_t n_outputs
    cdef readonly int64_t n_steps
    cdef readonly double elapsed, averaged_weight

    def __init__(
        self, Budget labeled, Budget unlabeled, codes, *, strength, graph_ratio,
        iterate_weight, n_steps, elapsed, averaged_weight,
    ):
        self.labeled, self.unlabeled, self.codes = labeled, unlabeled, codes
        self.strength, self.graph_ratio = strength, graph_ratio
        self.iterate_weight = iterate_weight
        self.n_steps, self.elapsed = n_steps, elapsed
        # The average starts with the first iterate, which is zero.
        self.averaged_weight = averaged_weight if n_steps else iterate_weight
        self.n_outputs = labeled.n_outputs
        self.hinge_change, self.edge_change = np.empty((2, self.n_outputs))

    def run(self, const int64_t[:, ::1] draws):
        """Take a step for each (labeled row, one end, other end) of `draws`.

        Return the averaged model's score of each labeled row before its step, with
        the row's own part in it discounted.
        """
        result = np.zeros((draws.shape[0], self.n_outputs))
        cdef double[:, ::1] held_out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(draws.shape[0]):
                self._step(draws[i, 0], draws[i, 1], draws[i, 2], &held_out[i, 0])
        return result

    cdef int _step(
        self, Py_ssize_t row, Py_ssize_t u, Py_ssize_t v, double* held_out
    ) except -1 nogil:
        self._fill_kernel(row)
        self._score_held_out(held_out)
        cdef bint violates = self._find_hinge_change(self.codes[row])
        cdef bint differs = u != v and self._find_edge_change(u, v)
        if violates:
            self._add(row, &self.hinge_change[0], 1)
        if differs:
            self._add(u, &self.edge_change[0], 1)
            self._add(v, &self.edge_change[0], -1)
        self.labeled.maintain(self.elapsed)
        self.unlabeled.maintain(self.elapsed)
        self.n_steps += 1
        self.elapsed += self.iterate_weight * self.strength / self.n_steps
        self.averaged_weight += self.iterate_weight
        return 0

    cdef int _fill_kernel(self, Py_ssize_t row) except -1 nogil:
        self.labeled.fill_kernel(row)
        return self.unlabeled.fill_kernel(row)

    cdef void _add_scores(self, int layer, double scale, double* scores) noexcept nogil:
        self.labeled.add_scores(layer, scale, scores)
        self.unlabeled.add_scores(layer, scale, scores)

    cdef int _add(self, Py_ssize_t row, double* change, double sign) except -1 nogil:
        if self.codes[row] >= 0:
            return self.labeled.add(row, change, sign, self.elapsed)
        return self.unlabeled.add(row, change, sign, self.elapsed)

    cdef void _score_held_out(self, double* scores) noexcept nogil:
        """Estimate the averaged scores had the current row been left out.

        Other vectors would have made up for part of its own updates: for the share
        rho, if many of them all had the kernel value rho with it and each other.
        """
        cdef Py_ssize_t k, member, duplicate = self.labeled.find_duplicate()
        cdef double own, rho = 0
        for member in range(self.labeled.size):
            if member != duplicate:
                rho = max(rho, self.labeled.kernel[member])
        self._add_scores(SUMS, self.elapsed, scores)
        self._add_scores(LAGS, -1, scores)
        for k in range(self.n_outputs):
            if duplicate >= 0:
                own = self.elapsed * self.labeled.coef[OWN_SUMS, k, duplicate]
                own -= self.labeled.coef[OWN_LAGS, k, duplicate]
                scores[k] -= (1 - rho) * own
            scores[k] /= self.averaged_weight

    cdef bint _find_hinge_change(self, Py_ssize_t code) noexcept nogil:
        """Set `hinge_change`, and say whether the row's margin is at most 1."""
        cdef double* scores = &self.hinge_change[0]
        cdef double margin, best = -INFINITY
        cdef double unit_margin = self.n_steps / self.strength + tie()
        cdef Py_ssize_t k, rival = 0
        self.hinge_change[:] = 0
        self._add_scores(SUMS, 1, scores)
        if self.n_outputs == 1:
            margin = (2 * code - 1) * scores[0]
            self.hinge_change[0] = 2 * code - 1
            return margin <= unit_margin
        for k in range(self.n_outputs):
            if k != code:
                best = max(best, scores[k])
        while rival == code or scores[rival] < best - tie():
            rival += 1
        margin = scores[code] - best
        for k in range(self.n_outputs):
            self.hinge_change[k] = (k == code) - (k == rival)
        return margin <= unit_margin

    cdef int _find_edge_change(self, Py_ssize_t u, Py_ssize_t v) except -1 nogil:
        """Set `edge_change`, the change at u, and say whether it is not zero."""
        cdef double* gaps = &self.edge_change[0]
        cdef bint differs = False
        cdef Py_ssize_t k
        cdef int sign
        self.labeled.table.set_origin(u)
        cdef double size = exp(-self.labeled.gamma * self.labeled.table.distance_to(v))
        size *= self.graph_ratio / self.n_outputs
        if size == 0:
            return False
        self.edge_change[:] = 0
        self._fill_kernel(u)
        self._add_scores(SUMS, 1, gaps)
        self._fill_kernel(v)
        self._add_scores(SUMS, -1, gaps)
        for k in range(self.n_outputs):
            sign = (gaps[k] > tie()) - (gaps[k] < -tie())
            self.edge_change[k] = -sign * size
            differs |= sign != 0
        return differs
