# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The paper's update, and the budgets that it keeps by removal or projection.

With the step size 1 / t, the iterate after t steps is C * L / t times the plain sum of
the updates. The budgets hold that sum, so no step has to shrink every coefficient.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memmove

import numpy as np

from skadanorm._s3vm.sgd.distances cimport RowTable

cdef extern from "../../_base/vectors.h" nogil:
    double dot(const double* a, const double* b, Py_ssize_t n)
    void add_scaled(double* to, double scale, const double* x, Py_ssize_t n)
    void rotate(
        double* to, const double* x, double* carry, double cosine, double sine,
        Py_ssize_t n,
    )

ctypedef fused item:
    double
    int64_t

# The layers of a budget's coefficients; `state.SupportSet` explains them.
cdef enum:
    SUMS, LAGS, OWN_SUMS, OWN_LAGS, N_LAYERS

# Scores and coefficients closer than this count as equal, so that rounding decides
# nothing. The unit is one hinge update.
cdef double TIE = 1e-8

# Added to the diagonal of the Gram matrix. It keeps the factor well conditioned and
# the projected coefficients small when support vectors nearly coincide.
cdef double RIDGE = 1e-3

# A row whose kernel with a support vector exceeds this is that vector.
cdef double SAME_POINT = 1 - 1e-13

# Members that take over a removed vector's part in the average. More, or an exact
# projection, gain little accuracy.
cdef int N_ATOMS = 8

# A step adds at most a labeled row and the two ends of an edge.
NEW_PER_STEP = 3

# Kernel values that a budget remembers (32 MB): with 1,000 support vectors, those of
# 4,000 rows.
CACHE_ENTRIES = 4_000_000


cdef inline void move_to_end(item* items, Py_ssize_t n) noexcept nogil:
    cdef item first = items[0]
    memmove(items, items + 1, (n - 1) * sizeof(item))
    items[n - 1] = first


cdef Py_ssize_t first_highest(const double* values, Py_ssize_t n) noexcept nogil:
    """Return the first place that ties with the highest value."""
    cdef Py_ssize_t at
    cdef double highest = -INFINITY
    for at in range(n):
        highest = max(highest, values[at])
    at = 0
    while values[at] < highest - TIE:
        at += 1
    return at


@cython.final
cdef class Budget:
    """Support vectors, oldest first, as rows of a table.

    `factor` is the upper Cholesky factor of the ridged Gram matrix of the first
    `n_factored` members, with its diagonal inverted. It is extended only when a
    projection needs it, so a budget that never binds never pays for it.

    Each member has a slot, a column of `cache`, which it keeps while others leave.
    """

    cdef RowTable table
    cdef double gamma
    cdef bint projects
    cdef Py_ssize_t limit, size, n_outputs, n_factored
    cdef int64_t clock
    cdef int64_t[::1] rows, slots, filled_at, line_rows, line_times
    cdef double[:, :, ::1] coef
    cdef double[:, ::1] factor, cache
    cdef double[::1] kernel, scratch, history

    def __init__(self, RowTable table, rows, support, limit, gamma, projects):
        coef, packed_factor = support.coef, support.packed_factor
        self.table, self.gamma, self.projects = table, gamma, projects
        self.limit = table.n_rows if limit is None else min(limit, table.n_rows)
        self.size, self.n_outputs = len(rows), coef.shape[1]
        capacity = max(self.limit, self.size) + NEW_PER_STEP
        self.rows = np.pad(rows, (0, capacity - self.size))
        self.coef = np.pad(
            np.ascontiguousarray(coef), ((0, 0), (0, 0), (0, capacity - self.size))
        )
        self.kernel, self.scratch = np.empty((2, capacity))
        self.history = np.empty(self.n_outputs)

        n_lines = max(1, min(table.n_rows, CACHE_ENTRIES // capacity))
        self.cache = np.empty((n_lines, capacity))
        self.line_rows, self.line_times = np.full((2, n_lines), -1, np.int64)
        self.slots = np.arange(capacity, dtype=np.int64)
        self.filled_at = np.zeros(capacity, np.int64)

        n = self.n_factored = int(sqrt(2 * len(packed_factor)))
        side = max(n, self.limit if projects and self.limit < table.n_rows else 0)
        self.factor = np.empty((side, side))
        self.factor.base[:n, :n][~np.tri(n, k=-1, dtype=bool)] = packed_factor

    def export(self):
        """Return copies of the members' rows, coefficients and packed factor."""
        size, n = self.size, self.n_factored
        packed = self.factor.base[:n, :n][~np.tri(n, k=-1, dtype=bool)]
        return self.rows.base[:size].copy(), self.coef.base[:, :, :size].copy(), packed

    cdef int fill_kernel(self, Py_ssize_t row) except -1 nogil:
        """Make a row the current one: `kernel` gets its value with each member."""
        cdef Py_ssize_t member, slot, line = row % self.cache.shape[0]
        cdef double* cached = &self.cache[line, 0]
        cdef int64_t seen = self.line_times[line] if self.line_rows[line] == row else -1
        self.table.set_origin(row)
        for member in range(self.size):
            slot = self.slots[member]
            if self.filled_at[slot] > seen:
                cached[slot] = exp(
                    -self.gamma * self.table.distance_to(self.rows[member])
                )
            self.kernel[member] = cached[slot]
        self.line_rows[line], self.line_times[line] = row, self.clock
        # This also counts a solve with the factor, which may follow.
        cdef Py_ssize_t work_each = self.n_outputs + self.n_factored + 8
        return self.table.spend((self.size + 1) * work_each)

    cdef void add_scores(self, int layer, double scale, double* scores) noexcept nogil:
        """Add one layer's scores of the current row."""
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            scores[k] += scale * dot(
                &self.coef[layer, k, 0], &self.kernel[0], self.size
            )

    cdef Py_ssize_t find_duplicate(self) noexcept nogil:
        """Return the member that equals the current row, or -1."""
        cdef Py_ssize_t member
        for member in range(self.size):
            if self.kernel[member] > SAME_POINT:
                return member
        return -1

    cdef int add(
        self, Py_ssize_t row, const double* change, double sign, double elapsed
    ) except -1 nogil:
        """Add `sign * change` to a row's coefficients, making it a member first."""
        cdef Py_ssize_t layer, k, member
        self.fill_kernel(row)
        member = self.find_duplicate()
        if member < 0:
            member = self.size
            self.size += 1
            self.clock += 1
            self.rows[member] = row
            self.filled_at[self.slots[member]] = self.clock
            for layer in range(N_LAYERS):
                for k in range(self.n_outputs):
                    self.coef[layer, k, member] = 0
        for k in range(self.n_outputs):
            self.coef[SUMS, k, member] += sign * change[k]
            self.coef[OWN_SUMS, k, member] += sign * change[k]
            self.coef[LAGS, k, member] += sign * change[k] * elapsed
            self.coef[OWN_LAGS, k, member] += sign * change[k] * elapsed
        return 0

    cdef int maintain(self, double elapsed) except -1 nogil:
        """Evict the weakest members until the budget holds."""
        cdef Py_ssize_t evicted, size_before = self.size
        while self.size > self.limit:
            self._evict(self._weakest())
            self.table.spend(self.size * self.n_outputs + self.n_factored ** 2)
        if self.size == 0:
            return 0
        for evicted in range(self.size, size_before):
            if self.projects:
                self._project(evicted)
            else:
                self._pass_on_history(evicted, elapsed)
        return 0

    cdef Py_ssize_t _weakest(self) noexcept nogil:
        """Return the oldest of the members with the smallest coefficients."""
        cdef Py_ssize_t member, k
        cdef double* weakness = &self.scratch[0]
        cdef double* sums
        for member in range(self.size):
            weakness[member] = 0
        for k in range(self.n_outputs):
            sums = &self.coef[SUMS, k, 0]
            for member in range(self.size):
                weakness[member] -= fabs(sums[member])
        return first_highest(weakness, self.size)

    cdef void _evict(self, Py_ssize_t member) noexcept nogil:
        """Move a member just past the end, where it can still be read."""
        cdef Py_ssize_t layer, k, n = self.size - member
        if member < self.n_factored:
            self._shrink_factor(member)
        move_to_end(&self.rows[member], n)
        move_to_end(&self.slots[member], n)
        for layer in range(N_LAYERS):
            for k in range(self.n_outputs):
                move_to_end(&self.coef[layer, k, member], n)
        self.size -= 1

    cdef int _project(self, Py_ssize_t evicted) except -1 nogil:
        """Share an evicted vector's coefficients among the members."""
        cdef Py_ssize_t layer, k
        cdef double* shares = &self.kernel[0]
        while self.n_factored < self.size:
            self._extend_factor()
        self.fill_kernel(self.rows[evicted])
        self._solve_lower(shares)
        self._solve_upper(shares)
        for layer in range(SUMS, LAGS + 1):
            for k in range(self.n_outputs):
                add_scaled(
                    &self.coef[layer, k, 0], self.coef[layer, k, evicted], shares,
                    self.size,
                )
        return 0

    cdef int _pass_on_history(self, Py_ssize_t evicted, double elapsed) except -1 nogil:
        """Hand on a removed vector's part in past iterates, by matching pursuit.

        The current iterate is untouched. Dropping that part would leave the average
        with its long-lived vectors alone, which can classify worse than chance.
        """
        cdef Py_ssize_t k, member, atom
        cdef double share, largest = 0
        cdef double* residual = &self.scratch[0]
        for k in range(self.n_outputs):
            self.history[k] = (
                elapsed * self.coef[SUMS, k, evicted] - self.coef[LAGS, k, evicted]
            )
            largest = max(largest, fabs(self.history[k]))
        if largest == 0:
            return 0
        self.fill_kernel(self.rows[evicted])
        memcpy(residual, &self.kernel[0], self.size * sizeof(double))
        for _ in range(N_ATOMS):
            for member in range(self.size):
                self.kernel[member] = fabs(residual[member])
            atom = first_highest(&self.kernel[0], self.size)
            share = residual[atom]
            for k in range(self.n_outputs):
                self.coef[LAGS, k, atom] -= share * self.history[k]
            self.fill_kernel(self.rows[atom])
            add_scaled(residual, -share, &self.kernel[0], self.size)
        return 0

    cdef int _extend_factor(self) except -1 nogil:
        cdef Py_ssize_t i, n = self.n_factored
        cdef double* column = &self.kernel[0]
        self.fill_kernel(self.rows[n])
        self._solve_lower(column)
        for i in range(n):
            self.factor[i, n] = column[i]
        self.factor[n, n] = 1 / sqrt(1 + RIDGE - dot(column, column, n))
        self.n_factored += 1
        return 0

    cdef void _shrink_factor(self, Py_ssize_t member) noexcept nogil:
        """Delete a row and a column: a rank-one update of the block below them.

        Rotations keep rounding errors from growing, as they would in an inverse.
        """
        cdef Py_ssize_t i, n = self.n_factored, stride = self.factor.shape[1]
        cdef double* factor = &self.factor[0, 0]
        cdef double* carry = &self.scratch[0]
        cdef double* diagonal
        cdef double old, inverse
        for i in range(member + 1, n):
            carry[i] = factor[member * stride + i]
        for i in range(member):
            memmove(
                factor + i * stride + member,
                factor + i * stride + member + 1,
                (n - member - 1) * sizeof(double),
            )
        for i in range(member + 1, n):
            diagonal = factor + (i - 1) * (stride + 1)
            old = 1 / diagonal[stride + 1]
            inverse = 1 / sqrt(old * old + carry[i] * carry[i])
            diagonal[0] = inverse
            rotate(
                diagonal + 1, diagonal + stride + 2, carry + i + 1,
                old * inverse, carry[i] * inverse, n - i - 1,
            )
        self.n_factored -= 1

    cdef void _solve_lower(self, double* x) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_factored
        cdef double* diagonal
        for i in range(n):
            diagonal = &self.factor[i, i]
            x[i] *= diagonal[0]
            add_scaled(x + i + 1, -x[i], diagonal + 1, n - i - 1)

    cdef void _solve_upper(self, double* x) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_factored
        cdef double* diagonal
        for i in range(n - 1, -1, -1):
            diagonal = &self.factor[i, i]
            x[i] = (x[i] - dot(diagonal + 1, x + i + 1, n - i - 1)) * diagonal[0]


@cython.final
cdef class Stepper:
    """Takes steps on two budgets that share a table, whose rows have these `codes`.

    `total_weight` is L. Each new iterate enters the average with `iterate_weight`.
    """

    cdef Budget labeled, unlabeled
    cdef const int32_t[::1] codes
    cdef double strength, graph_ratio, iterate_weight
    cdef double[::1] hinge_change, edge_change
    cdef Py_ssize_t n_outputs
    cdef readonly int64_t n_steps
    cdef readonly double elapsed, averaged_weight

    def __init__(self, Budget labeled, Budget unlabeled, codes, state, total_weight):
        self.labeled, self.unlabeled, self.codes = labeled, unlabeled, codes
        self.strength = state.C * total_weight
        self.graph_ratio = state.C_graph / state.C
        # Constant within a call. In a stream, iterates that knew more count more.
        self.iterate_weight = state.past_labeled.n_seen ** 2
        self.n_steps, self.elapsed = state.n_steps, state.elapsed
        # The average starts with the first iterate, which is zero.
        self.averaged_weight = state.averaged_weight or self.iterate_weight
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
        cdef double margin
        cdef double unit_margin = self.n_steps / self.strength + TIE
        cdef Py_ssize_t k, rival
        self.hinge_change[:] = 0
        self._add_scores(SUMS, 1, scores)
        if self.n_outputs == 1:
            margin = (2 * code - 1) * scores[0]
            self.hinge_change[0] = 2 * code - 1
            return margin <= unit_margin
        margin, scores[code] = scores[code], -INFINITY
        rival = first_highest(scores, self.n_outputs)
        margin -= scores[rival]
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
            sign = (gaps[k] > TIE) - (gaps[k] < -TIE)
            self.edge_change[k] = -sign * size
            differs |= sign != 0
        return differs
