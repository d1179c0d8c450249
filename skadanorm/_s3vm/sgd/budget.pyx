# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The support vectors under one budget, kept within it by removal or projection."""

cimport cython
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport int64_t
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


@cython.final
cdef class Budget:
    """Support vectors, oldest first, as rows of a table.

    `factor` is the upper Cholesky factor of the ridged Gram matrix of the first
    `n_factored` members, with its diagonal inverted. It is extended only when a
    projection needs it, so a budget that never binds never pays for it.

    Each member has a slot, a column of `cache`, which it keeps while others leave.
    """

    def __init__(
        self, RowTable table, rows, coef, const double[::1] packed_factor,
        limit, double gamma, bint projects,
    ):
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

        cdef Py_ssize_t i, at = 0
        cdef Py_ssize_t n = <Py_ssize_t>sqrt(2 * packed_factor.shape[0])
        self.n_factored = n
        side = max(n, self.limit if projects and self.limit < table.n_rows else 0)
        self.factor = np.empty((side, side))
        for i in range(n):
            memcpy(&self.factor[i, i], &packed_factor[at], (n - i) * sizeof(double))
            at += n - i

    def export(self):
        """Return copies of the members' rows, coefficients and packed factor."""
        cdef Py_ssize_t i, at = 0, n = self.n_factored
        result = np.empty(n * (n + 1) // 2)
        cdef double[::1] packed = result
        for i in range(n):
            memcpy(&packed[at], &self.factor[i, i], (n - i) * sizeof(double))
            at += n - i
        rows, coef = np.asarray(self.rows), np.asarray(self.coef)
        return rows[:self.size].copy(), coef[:, :, :self.size].copy(), result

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
        return self.table.spend((self.size + 1) * (self.n_outputs + 8))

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
        cdef double* strength = &self.scratch[0]
        cdef double* sums
        for member in range(self.size):
            strength[member] = 0
        for k in range(self.n_outputs):
            sums = &self.coef[SUMS, k, 0]
            for member in range(self.size):
                strength[member] += fabs(sums[member])
        cdef double least = strength[0]
        for member in range(self.size):
            least = min(least, strength[member])
        member = 0
        while strength[member] > least + tie():
            member += 1
        return member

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
        return self.table.spend(self.size * self.size)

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
            largest = 0
            for member in range(self.size):
                largest = max(largest, fabs(residual[member]))
            atom = 0
            while fabs(residual[atom]) < largest - tie():
                atom += 1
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
        return self.table.spend(n * n)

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
