# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""One pass of AdaGrad-Norm steps over given rows, each at the cost of its nonzeros."""

cimport cython
from cpython.mem cimport PyMem_Free
from libc.math cimport fabs, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from skadanorm._adanorm.kernel.blocks cimport Block, BlockReader
from skadanorm._adanorm.kernel.buffers cimport change_doubles, read_doubles, read_int64
from skadanorm._adanorm.kernel.deferred cimport Gradient, flush_sparse, gather_sparse
from skadanorm._adanorm.kernel.flaws cimport Flaws, wild
from skadanorm._adanorm.kernel.losses cimport draw_from_ball
from skadanorm._adanorm.kernel.priors cimport (
    average_recency, log_corrections, log_priors
)
from skadanorm._adanorm.kernel.reader cimport Row, RowReader, lazy_mean
from skadanorm._adanorm.kernel.scores cimport (
    AVERAGE, CORRECTION, CURRENT, START, Scorer, count_weight, zeros
)
from skadanorm._adanorm.kernel.vectors cimport add_scaled, add_to_pair, dot, sparse_add

# The average is a difference of terms 1 / scale times its size: this costs 3 digits.
cdef double SMALLEST_SCALE = 1e-3
# U grows as 1 / fade, which costs no digits but must stay in range.
cdef double SMALLEST_FADE = 1e-50
# Under an L1 penalty, norms are measured whenever the steps have grown by this share.
cdef double MEASURE_LIFE = 0.25


cdef inline double whiten(
    const double* matrix, const double* vector, double* out, ptrdiff_t size
) noexcept nogil:
    """Multiply the vector by the matrix, and return the product of the two vectors."""
    cdef ptrdiff_t j
    for j in range(size):
        out[j] = dot(matrix + j * size, vector, size)
    return dot(out, vector, size)


@cython.final
@cython.auto_pickle(False)
cdef class Pass(Scorer):
    cdef bint follows_distance
    cdef double eta, largest_eta, noise, memory, constant, per_constant, row_square
    cdef uint64_t seed
    cdef double head_start, distance
    cdef int64_t n_steps, measured_at
    cdef int64_t stride  # what a step adds to `n_averaged`

    cdef double gradient_square  # of the step in the making
    # k + 1 values each, but `factors` has 2 k. All share the allocation of the first.
    cdef (double*) slope_sums, gradient_dot_mean, intercept_gradient
    cdef (double*) priors, new_priors, factors
    cdef Gradient gradient  # for mini-batches and noise only
    cdef double* noise_draw
    cdef BlockReader blocks  # or None
    # See `Scaling.whitening`; NULL without. `reach` is the squared distance under it.
    cdef const double* whitening
    cdef double reach

    def __cinit__(self, RowReader reader, iterate, scaling, rule):
        cdef double row_norm = scaling.row_norm
        self.follows_distance = rule.eta0 is None
        self.eta, self.largest_eta = rule.eta_range(row_norm)
        self.noise, self.memory = rule.gradient_noise, rule.remembered_steps
        self.constant, self.row_square = scaling.constant, row_norm * row_norm
        self.per_constant = 1 / self.constant if self.constant > 0 else 0
        self.seed, self.distance = iterate.seed, iterate.distance
        self.head_start = iterate.head_start if self.follows_distance else 0
        self.n_steps, self.measured_at = iterate.n_steps, iterate.measured_at

        cdef ptrdiff_t size = self.k + 1
        self.slope_sums = <double*>zeros(7 * size, sizeof(double))
        self.gradient_dot_mean = self.slope_sums + size
        self.intercept_gradient = self.slope_sums + 2 * size
        self.priors = self.slope_sums + 3 * size
        self.new_priors = self.slope_sums + 4 * size
        self.factors = self.slope_sums + 5 * size
        self.gradient.k = self.k
        self.stride = rule.batch_size if rule.is_blocked else 1
        if rule.is_blocked:
            self.blocks = BlockReader(reader, self.k, scaling, rule)
            self.whitening = read_doubles(scaling.whitening)
            if self.whitening != NULL:  # the gradient of one score, then all steps
                self.gradient.values = <double*>zeros(
                    size * (self.width + 1), sizeof(double)
                )
        elif self.batch_size > 1 or self.noise > 0:
            self.gradient.values = <double*>zeros(self.k * self.width, sizeof(double))
            self.gradient.columns = <ptrdiff_t*>zeros(self.width, sizeof(ptrdiff_t))
            self.gradient.is_listed = <char*>zeros(self.width, 1)
        if self.noise > 0:
            self.noise_draw = <double*>zeros(self.k * (self.width + 1), sizeof(double))

    def __dealloc__(self):
        PyMem_Free(self.slope_sums)
        PyMem_Free(self.gradient.values)
        PyMem_Free(self.gradient.columns)
        PyMem_Free(self.gradient.is_listed)
        PyMem_Free(self.noise_draw)

    cdef inline double begin_step(self, double retention) except? -1 nogil:
        """Take the step, but for adding the gradient to V; return the factor."""
        cdef ptrdiff_t c
        cdef double rate = 0, eta = self.eta, decay = self.l2 * self.step_weight
        cdef double shrink, square = self.gradient_square
        if self.l1 == 0:
            square += decay * (2 * self.gradient_dot_coef + decay * self.square_norm)
        for c in range(self.k):
            square += self.intercept_gradient[c] * self.intercept_gradient[c]
        self.square_sum = retention * self.square_sum + max(square, 0)
        self.head_start *= retention
        if self.follows_distance:
            eta = min(max(eta, self.distance), self.largest_eta)
        if self.square_sum > 0:
            rate = eta / sqrt(self.square_sum + self.head_start * self.row_square)
        for c in range(self.k):
            self.intercepts[CURRENT][c] -= (
                rate * self.intercept_gradient[c] * self.constant
            )

        if self.l1 > 0:
            shrink = 1 / (1 + rate * decay)  # a proximal step, which cannot overshoot
            rate *= shrink
            self.threshold = shrink * self.threshold + rate * self.l1 * self.step_weight
        else:
            shrink = 1 - rate * decay
            self.square_norm = max(
                shrink * (shrink * self.square_norm - 2 * rate * self.gradient_dot_coef)
                + rate * self.gradient_square * rate,
                0,
            )
        self.scale *= shrink
        if self.centers_lazily:
            for c in range(self.k):
                self.shift[c] = shrink * self.shift[c] + rate * self.slope_sums[c]
        if not SMALLEST_SCALE < fabs(self.scale) <= 1:
            square = self.square_norm  # the table still lacks this step
            self.fold()
            self.square_norm = square
        self.step_weight = self.gradient_dot_coef = 0
        return -rate / self.scale

    cdef inline int end_step(self, double factor, double retention) except -1 nogil:
        """Move the average towards the new iterate, and measure how far that is."""
        cdef ptrdiff_t c
        cdef double moved, age, square = 0
        cdef double pull, recency = self.recency
        if self.rates.totals != NULL:
            self.follow_priors()
            recency = average_recency(&self.rates, recency)
        pull = recency * self.stride / (self.n_averaged + recency * self.stride)
        if retention < 1:
            pull = max(pull, 1 - pow(retention, recency))
        for c in range(self.k):
            if self.centers_lazily:
                self.v_dot_mean[c] += factor * self.gradient_dot_mean[c]
                self.average_shift[c] += pull * (self.shift[c] - self.average_shift[c])
                self.average_dot_mean[c] += pull * (
                    self.scale * self.v_dot_mean[c]
                    + self.shift[c] * self.reader.mean_square
                    - self.average_dot_mean[c]
                )
            if self.constant > 0:
                moved = self.intercepts[CURRENT][c] - self.intercepts[AVERAGE][c]
                self.intercepts[AVERAGE][c] += pull * moved
                square += self.moved(c) * self.moved(c)
        self.fade *= 1 - pull
        self.share += pull * (self.scale - self.share)
        self.n_steps += 1
        self.n_averaged += self.stride
        if self.l1 > 0:
            self.average_threshold += pull * (self.threshold - self.average_threshold)
            age = self.n_steps - self.measured_at
            if age >= MEASURE_LIFE * min(self.measured_at, self.memory):
                self.measure(pow(0.5, age / self.memory))
                self.measured_at = self.n_steps
        square = square + self.square_norm if self.whitening == NULL else self.reach
        self.distance = max(retention * self.distance, sqrt(square))
        return self.fold() if self.fade < SMALLEST_FADE else 0

    cdef void follow_priors(self) noexcept nogil:
        cdef ptrdiff_t c, which
        log_priors(&self.rates, self.score_unit, self.new_priors)
        for c in range(self.k):
            for which in range(CORRECTION):
                self.intercepts[which][c] += self.new_priors[c] - self.priors[c]
            self.priors[c] = self.new_priors[c]

    cdef inline void add_to_class(
        self, ptrdiff_t c, double to_v, double to_u, const double* values
    ) noexcept nogil:
        # The upcoming row is fetched once, and only a dense one is as wide as this.
        cdef bint fetches = c == 0 and not self.reader.is_sparse
        add_to_pair(
            self.cells + c * self.class_stride, to_v, to_u, values, self.width,
            self.reader.upcoming, self.reader.value_bytes if fetches else 0,
        )

    cdef int step_on_row(self, const int64_t* rows, ptrdiff_t left) except -1 nogil:
        """The gradient of one row is a multiple of it, and need not be formed."""
        cdef Row row
        cdef ptrdiff_t c, k = self.k
        cdef double factor, undo
        self.differentiate(rows, left, 1, &row)
        self.gradient_square = 0
        for c in range(k):
            self.gradient_square += self.slopes[c] * self.slopes[c] * row.square
            self.slope_sums[c] = self.slopes[c]
            self.intercept_gradient[c] = self.slopes[c] * self.constant
            self.gradient_dot_mean[c] = self.slopes[c] * row.dot_mean
        factor = self.begin_step(self.retention)
        undo = -self.share / self.fade  # what U needs for the average to stand still
        for c in range(k):
            self.factors[c] = factor * self.slopes[c]
            self.factors[k + c] = undo * self.factors[c]
        if self.is_sparse:
            sparse_add(self.cells, k, self.factors, row.columns, row.values, row.size)
        else:
            for c in range(k):
                self.add_to_class(c, self.factors[c], self.factors[k + c], row.values)
        return self.end_step(factor, self.retention)

    cdef int step_on_batch(
        self, const int64_t* rows, ptrdiff_t left, ptrdiff_t size
    ) except -1 nogil:
        cdef Row row
        cdef ptrdiff_t i, c, k = self.k, width = self.width
        cdef double factor, undo, retention = pow(self.retention, <double>size)
        cdef double* gradient = self.gradient.values
        memset(self.slope_sums, 0, k * sizeof(double))
        for i in range(size):
            self.differentiate(rows + i, left - i, 1.0 / size, &row)
            for c in range(k):
                self.slope_sums[c] += self.slopes[c]
                if not self.is_sparse:
                    add_scaled(gradient + c * width, self.slopes[c], row.values, width)
            if self.is_sparse:
                gather_sparse(&self.gradient, &row, self.slopes)
        for c in range(k):
            self.intercept_gradient[c] = self.slope_sums[c] * self.constant
        if self.noise > 0:
            self.add_noise()

        if self.is_sparse:
            self.measure_sparse_gradient()
        else:
            self.gradient_square = dot(gradient, gradient, k * width)
        factor = self.begin_step(retention)
        undo = -factor * self.share / self.fade
        if self.is_sparse:
            flush_sparse(&self.gradient, self.cells, factor, undo)
        else:
            for c in range(k):
                self.add_to_class(c, factor, undo, gradient + c * width)
            memset(gradient, 0, k * width * sizeof(double))
        return self.end_step(factor, retention)

    cdef int step_on_block(
        self, const int64_t* rows, ptrdiff_t left, ptrdiff_t size
    ) except -1 nogil:
        """As `step_on_batch`, with all the rows at once, in the precision of X.

        A block stands for its rows' own steps, so that a stream can go on from a fit:
        its gradient is their sum, and the average counts each of them.
        """
        cdef Block* block = &self.blocks.block
        cdef ptrdiff_t c
        cdef double factor, portion = self.blocks.largest_factor
        self.blocks.load(rows, left, size, True)
        self.loss += self.blocks.differentiate(&self.intercepts[CURRENT][0])
        self.blocks.kernel.find_gradient(block, self.slope_sums)
        count_weight(self, self.blocks.weight, 1)
        self.reader.spend(self.k * self.width * size)
        if self.whitening != NULL:
            return self.step_whitened(portion)
        self.gradient_dot_coef = block.gradient_dot_coef * portion
        self.gradient_square = block.gradient_square * portion * portion
        for c in range(self.k):
            self.intercept_gradient[c] = self.slope_sums[c] * portion * self.constant
        factor = self.begin_step(1)
        self.add_block(factor * portion)
        return self.end_step(factor, 1)

    cdef int step_whitened(self, double portion) except -1 nogil:
        """Take the step that whitened rows would give, on a table whose scale is 1."""
        cdef ptrdiff_t c, width = self.width, size = width + 1
        cdef double* gradient = self.gradient.values
        cdef double* coef
        cdef double rate = 0, square = 0, outward = 0
        for c in range(self.k):
            coef = self.cells + c * self.class_stride
            self.blocks.read_gradient(c, portion, gradient)
            add_scaled(gradient, self.l2 * self.step_weight, coef, width)
            gradient[width] = self.slope_sums[c] * portion * self.constant
            square += whiten(self.whitening, gradient, gradient + (c + 1) * size, size)
            outward += dot(gradient, coef, width) + gradient[width] * self.moved(c)
        if square > 0:
            # Whitening can make a row wild that is tame in each of its columns.
            rate = min(wild * portion * self.step_weight * sqrt(self.row_square / square), 1)
            self.square_sum += rate * rate * square
            rate *= max(self.eta, self.distance) / sqrt(self.square_sum)
        self.reach = max(self.reach + rate * (rate * square - 2 * outward), 0)
        self.square_norm = self.step_weight = 0
        for c in range(self.k):
            coef, gradient = self.cells + c * self.class_stride, gradient + size
            add_scaled(coef, -rate, gradient, width)
            add_scaled(coef + width, rate * self.share / self.fade, gradient, width)
            self.intercepts[CURRENT][c] -= rate * gradient[width] * self.constant
            self.square_norm += dot(coef, coef, width)
        self.add_block(0)
        return self.end_step(0, 1)

    cdef void measure_reach(self) noexcept nogil:
        cdef ptrdiff_t c, size = self.width + 1
        cdef double* model = self.gradient.values
        for c in range(self.k):
            memcpy(model, self.cells + c * self.class_stride, self.width * sizeof(double))
            model[self.width] = self.moved(c)
            self.reach += whiten(self.whitening + size * size, model, model + size, size)

    cdef inline double moved(self, ptrdiff_t c) noexcept nogil:
        """Return how far the weight of the constant feature is from its start."""
        cdef double gap = self.intercepts[CURRENT][c] - self.intercepts[START][c]
        return gap * self.per_constant

    cdef inline void add_block(self, double factor) noexcept nogil:
        """Add a multiple of the block's gradient to V, and hand it the new iterate."""
        self.blocks.kernel.update(
            &self.blocks.block, self.cells, factor, -factor * self.share / self.fade,
            self.scale, self.threshold,
        )

    cdef void add_noise(self) noexcept nogil:
        cdef ptrdiff_t c, width = self.width, size = width + (self.constant > 0)
        cdef double* draw = self.noise_draw
        draw_from_ball(draw, self.k * size, self.noise, self.seed, self.n_steps)
        for c in range(self.k):
            add_scaled(self.gradient.values + c * width, 1, draw, width)
            self.gradient_dot_coef += self.scale * dot(
                self.cells + c * self.class_stride, draw, width
            )
            if size > width:
                self.intercept_gradient[c] += draw[width]
            draw += size
        self.reader.work += 20 * self.k * size  # a logarithm and a cosine each

    cdef void measure_sparse_gradient(self) noexcept nogil:
        cdef ptrdiff_t j, c, column
        cdef double value, square = 0
        memset(self.gradient_dot_mean, 0, self.k * sizeof(double))
        for j in range(self.gradient.size):
            column = self.gradient.columns[j]
            for c in range(self.k):
                value = self.gradient.values[column * self.k + c]
                square += value * value
                if self.centers_lazily:
                    self.gradient_dot_mean[c] += value * lazy_mean(
                        self.column_centers[column],
                        self.column_scales[column],
                        self.largest_lazy_mean,
                    )
        for c in range(self.k):
            square += self.slope_sums[c] * (
                self.slope_sums[c] * self.reader.mean_square
                - 2 * self.gradient_dot_mean[c]
            )
        self.gradient_square = max(square, 0)

    cdef int take_steps(
        self, const int64_t* rows, ptrdiff_t left, ptrdiff_t batch_size
    ) except -1 nogil:
        cdef ptrdiff_t c
        # Dense rows subtract all of the centre, and keep no products with it.
        cdef bint sets_means_aside = self.has_lazy_means and not self.is_sparse
        if sets_means_aside:
            self.fold()
        if self.rates.totals != NULL:
            log_priors(&self.rates, self.score_unit, self.priors)
        if self.blocks is not None:
            self.add_block(0)
        if self.whitening != NULL:
            self.measure_reach()
        while left > 0:
            batch_size = min(batch_size, left)
            if self.blocks is not None:
                self.step_on_block(rows, left, batch_size)
            elif self.gradient.values == NULL:
                self.step_on_row(rows, left)
            else:
                self.step_on_batch(rows, left, batch_size)
            rows, left = rows + batch_size, left - batch_size
        memset(self.priors, 0, self.k * sizeof(double))
        if self.rates.n_rows > 0:
            log_corrections(
                &self.rates, self.recency, self.span(), self.score_unit, self.priors
            )
        for c in range(self.k):
            self.intercepts[CORRECTION][c] = self.priors[c]
        return self.fold() if sets_means_aside else 0


def run_pass(RowReader reader, rows, iterate, scaling, rule, flaws=None):
    """Step through `rows`, changing `iterate`; return their summed loss and weight.

    Each row's loss is taken just before the step that learns from it. With `flaws`,
    so is the harm that its wild cells do.
    """
    cdef const int64_t* order = read_int64(rows)
    cdef ptrdiff_t n_rows = len(rows), batch_size = min(rule.batch_size, n_rows)
    reader.set_scaling(scaling, rule.gradient_noise > 0 or rule.is_blocked)
    iterate.lay_out(by_column=reader.is_sparse and not reader.expands)
    cdef Pass run = Pass(reader, iterate, scaling, rule)
    run.flaws = <Flaws*>change_doubles(flaws)
    with nogil:
        run.take_steps(order, n_rows, batch_size)
    run.store(iterate)
    iterate.square_sum, iterate.head_start = run.square_sum, run.head_start
    iterate.distance, iterate.lag = run.distance, run.lag
    iterate.n_steps, iterate.measured_at = run.n_steps, run.measured_at
    iterate.n_averaged = run.n_averaged
    if run.rates.totals != NULL:
        iterate.n_counted = run.rates.n_rows
    return run.loss, run.loss_weight
