# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""A row's scores under the iterate and its average, and the slopes of its loss."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, fabs, isnan
from libc.string cimport memset

from skadanorm._adanorm.kernel.buffers cimport change_doubles, read_doubles
from skadanorm._adanorm.kernel.flaws cimport wild
from skadanorm._adanorm.kernel.losses cimport damping, exponential_loss, log_loss
from skadanorm._adanorm.kernel.priors cimport burst_factor, count_row
from skadanorm._adanorm.kernel.vectors cimport (
    add_scaled, dot, soft, soft_dot, sparse_dots, sparse_soft_dots
)


cdef void* zeros(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count, size)
    if memory == NULL:
        raise MemoryError()
    return memory


@cython.auto_pickle(False)
cdef class Scorer(Table):
    def __cinit__(self, RowReader reader, iterate, scaling, rule):
        cdef ptrdiff_t which, n
        self.load(iterate, scaling)
        self.reader = reader
        self.is_sparse = reader.is_sparse and not reader.expands
        self.centers_lazily = self.is_sparse and self.has_lazy_means

        self.is_exponential = rule.loss == "exponential"
        self.clip, self.l1, self.l2 = rule.exponent_clip, rule.l1, rule.l2
        self.score_unit = 0.5 if self.is_exponential else 1
        self.retention, self.recency = rule.retention, rule.recency
        self.batch_size, self.per_weight_unit = rule.batch_size, 1 / scaling.weight_unit
        self.clipped_norm, self.wild_norm = rule.damped_norms(scaling.row_norm)
        self.class_factors = read_doubles(scaling.class_factors)

        self.intercepts[0] = change_doubles(iterate.intercepts)
        for which in range(1, 4):
            self.intercepts[which] = self.intercepts[0] + which * self.k
        self.offset = read_doubles(iterate.offset)
        self.square_sum, self.n_averaged = iterate.square_sum, iterate.n_averaged
        self.lag = iterate.lag if self.retention < 1 else 0
        if iterate.class_rates is not None and rule.follows_priors:
            self.rates.n_classes = n = max(self.k, 2)
            self.rates.n_rows = iterate.n_counted
            self.rates.totals = change_doubles(iterate.class_rates)
            self.rates.observed = self.rates.totals + n
            self.rates.predicted = self.rates.totals + 2 * n
            self.rates.missed = self.rates.totals + 3 * n
            self.run = <Run*>change_doubles(iterate.run)
        self.scores_average = self.retention < 1 or self.rates.totals != NULL

        self.products = <double*>zeros(4 * self.k, sizeof(double))
        self.average_scores = self.products + self.k
        self.offset_scores = self.products + 2 * self.k
        self.slopes = self.products + 3 * self.k

    def __dealloc__(self):
        PyMem_Free(self.products)

    cdef double span(self) noexcept nogil:
        """Return the number of rows since the average began."""
        return min(self.n_averaged * self.batch_size, <double>self.rates.n_rows)

    cdef int differentiate(
        self, const int64_t* rows, ptrdiff_t left, double portion, Row* row
    ) except -1 nogil:
        """Read the next row and set `slopes`, for its `portion` of the step."""
        cdef ptrdiff_t c
        cdef double loss, weight
        self.reader.look_ahead(rows, left)
        self.reader.read_raw(rows[0], row)
        if self.offset != NULL:
            score_offset(self, row)
        self.reader.scale_row(row)
        score(self, row)
        if self.is_sparse and left > 2 and not self.is_part:  # a part is in the cache
            self.reader.fetch_cells(rows[2], self.cells, self.column_stride)
        for c in range(self.k):
            self.slopes[c] = self.products[c] + (
                self.intercepts[CURRENT][c] + self.offset_scores[c]
            )
        if self.flaws != NULL and row.square > wild * wild:
            blame_wild_cells(self, row)
        if self.takes_average:
            for c in range(self.k):
                self.slopes[c] = self.average_scores[c] + self.intercepts[AVERAGE][c]
        loss = loss_and_slopes(self, self.slopes, row.code)

        weight = row.weight * self.per_weight_unit
        if self.run != NULL and self.class_factors[row.code] > 0:
            weight *= burst_factor(
                self.run, &self.rates, row.code, weight * self.class_factors[row.code]
            )
        count_weight(self, weight, portion)
        weight *= self.class_factors[row.code]
        if row.square > self.clipped_norm * self.clipped_norm:
            if weight * weight * row.square == INFINITY:  # too large even to be wild
                self.square_sum = INFINITY
            weight *= damping(row.square, self.clipped_norm, self.wild_norm)
        self.loss += weight * loss
        if self.scores_average and not self.takes_average:
            judge_average(self, row.code, weight, loss)
        for c in range(self.k):
            self.slopes[c] *= weight * portion
            self.gradient_dot_coef += self.slopes[c] * self.products[c]
        return self.reader.spend(self.k * row.size)


def evaluate(
    RowReader reader,
    const int64_t[::1] rows,
    iterate,
    scaling,
    rule,
    flaws=None,
    double[:, ::1] gradient=None,
):
    """Return the model's summed loss without the penalty, and the rows' weight.

    No step is taken. `flaws` gain the errors that wild cells cause. `gradient`, which
    has a row for each slot and then one for the intercept, gains that of the loss, but
    for what sparse rows owe to the lazy means.
    """
    cdef Row row
    cdef ptrdiff_t i, j, column
    cdef double* sums = NULL if gradient is None else &gradient[0, 0]
    reader.set_scaling(scaling, False)
    iterate.lay_out(by_column=reader.is_sparse)
    cdef Scorer self = Scorer(reader, iterate, scaling, rule)
    self.flaws = <Flaws*>change_doubles(flaws)
    self.scores_average = self.takes_average = iterate.which(rule.average) == AVERAGE
    self.square_norm = self.absolute_norm = 0
    with nogil:
        for i in range(rows.shape[0]):
            self.differentiate(&rows[i], rows.shape[0] - i, 1, &row)
            if sums == NULL:
                continue
            add_scaled(sums + self.width * self.k, 1, self.slopes, self.k)
            if self.k == 1 and row.columns == NULL:
                add_scaled(sums, self.slopes[0], row.values, row.size)
                continue
            for j in range(row.size):
                column = j if row.columns == NULL else row.columns[j]
                add_scaled(sums + column * self.k, row.values[j], self.slopes, self.k)
    return self.loss, self.loss_weight


cdef void blame_wild_cells(Scorer self, const Row* row) noexcept nogil:
    """Charge each for the row if it turns the prediction wrong; credit it if right."""
    cdef ptrdiff_t j, column
    cdef int change
    for j in range(row.size):
        if fabs(row.values[j]) > wild:
            column = j if row.columns == NULL else row.columns[j]
            if self.reader.center[column] != 0:  # a rare column is large by design
                change = is_right(self, row.code, column, row.values[j])
                change -= is_right(self, row.code, column, 0)
                self.flaws[column].spoiled += change * row.weight * self.per_weight_unit


cdef bint is_right(Scorer self, int code, ptrdiff_t column, double less) noexcept nogil:
    """Whether the scores predict the class, with so much `less` in the column."""
    cdef ptrdiff_t c, winner = 0
    cdef double score, best = -INFINITY
    cdef const double* cell = self.cells + column * self.column_stride
    for c in range(self.k):
        score = soft(self.scale * cell[c * self.class_stride], self.threshold)
        score = self.slopes[c] - less * score
        if score > best:
            winner, best = c, score
    if self.k == 1:
        winner = best > 0
    return code == winner


cdef inline void multiply(Scorer self, const Row* row) noexcept nogil:
    """Multiply the row by V, and perhaps by U, whose products come next."""
    cdef ptrdiff_t c, k = self.k, size = 2 * k if self.scores_average else k
    cdef const double* cells
    if self.is_sparse:
        sparse_dots(
            self.products, self.cells, k, size, row.columns, row.values, row.size
        )
        return
    for c in range(k):
        cells = self.cells + c * self.class_stride
        self.products[c] = dot(cells, row.values, row.size)
        if self.scores_average:
            self.products[k + c] = dot(cells + self.width, row.values, row.size)


cdef void multiply_soft(
    Scorer self, double of_v, double of_u, double threshold, const Row* row, double* out
) noexcept nogil:
    """Multiply the row by a combination of V and U, under a threshold."""
    cdef ptrdiff_t c
    if self.is_sparse:
        sparse_soft_dots(
            out, self.cells, self.k, of_v, of_u, threshold,
            row.columns, row.values, row.size,
        )
        return
    for c in range(self.k):
        out[c] = soft_dot(
            self.cells + c * self.class_stride, of_v, of_u, threshold,
            row.values, row.size,
        )


cdef void score_offset(Scorer self, const Row* raw) noexcept nogil:
    cdef ptrdiff_t j, column
    cdef double value
    memset(self.offset_scores, 0, self.k * sizeof(double))
    for j in range(raw.size):
        column = j if raw.columns == NULL else raw.columns[j]
        value = self.reader.center[column] if isnan(raw.values[j]) else raw.values[j]
        add_scaled(self.offset_scores, value, self.offset + column * self.k, self.k)


cdef inline void score(Scorer self, const Row* row) noexcept nogil:
    """Set the row's `products` with the iterate, and perhaps `average_scores`."""
    cdef ptrdiff_t c
    cdef double* average = self.average_scores
    if self.l1 > 0:
        multiply_soft(self, self.scale, 0, self.threshold, row, self.products)
        if self.scores_average:
            multiply_soft(
                self, self.share, self.fade, self.average_threshold, row, average
            )
        return
    multiply(self, row)
    for c in range(self.k):
        if self.scores_average:
            average[c] = self.fade * average[c] + self.share * self.products[c]
        self.products[c] *= self.scale
        if self.centers_lazily:
            average[c] += (
                self.average_shift[c] * row.dot_mean - self.average_dot_mean[c]
            )
            self.products[c] += (
                self.shift[c] * (row.dot_mean - self.reader.mean_square)
                - self.scale * self.v_dot_mean[c]
            )


cdef inline double loss_and_slopes(
    Scorer self, double* scores, int code
) noexcept nogil:
    if self.is_exponential:
        return exponential_loss(scores, self.k, code, self.clip)
    return log_loss(scores, self.k, code)


cdef void judge_average(
    Scorer self, int code, double weight, double loss
) noexcept nogil:
    """Compare its loss with the iterate's, or its probabilities with the label."""
    cdef ptrdiff_t c
    cdef double* scores = self.average_scores
    for c in range(self.k):
        scores[c] += self.intercepts[AVERAGE][c] + self.offset_scores[c]
    if self.retention < 1:
        loss = loss_and_slopes(self, scores, code) - loss
        self.lag = self.retention * self.lag + weight * loss
    elif weight > 0:
        for c in range(self.k):
            scores[c] /= self.score_unit
        log_loss(scores, self.k, code)
        count_row(&self.rates, code, weight, scores, self.recency, self.span())
