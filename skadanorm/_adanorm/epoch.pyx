# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""One pass of AdaGrad-Norm steps over given rows.

So that a step costs only the nonzeros of its rows, the pass keeps the two halves V and
U of the model's table in a lazy form, and folds them back when it ends:

    coefficients  = scale * V                + shift * mean
    their average = fade * U + share * V     + average_shift * mean

`mean` is the scaled centre of the features, which sparse rows do not subtract.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport fabs, pow, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from skadanorm._adanorm.deferred cimport (
    Gradient, Queue, enqueue, flush_queue, flush_sparse, gather_sparse, multiply_queue
)
from skadanorm._adanorm.pointwise cimport draw_from_ball, exponential_loss, log_loss
from skadanorm._adanorm.reader cimport Reader, Row
from skadanorm._adanorm.vectors cimport (
    CACHE_LINE, QUEUE, add_scaled, add_to_pair, dot, line_aligned, sparse_add, sparse_dots
)

# The average is a difference of terms 1 / scale times its size: this costs 3 digits.
cdef double SMALLEST_SCALE = 1e-3
# U grows as 1 / fade, which costs no digits but must stay in range.
cdef double SMALLEST_FADE = 1e-50
# With this many coefficients the table outgrows the first cache, and writing it is the
# main cost. Dense rows then wait in a queue, and are added to it together.
cdef ptrdiff_t LARGE_MODEL = 2048


cdef void* zeros(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count, size)
    if memory == NULL:
        raise MemoryError()
    return memory


@cython.final
@cython.auto_pickle(False)
cdef class Pass:
    cdef Reader reader
    cdef ptrdiff_t k, width, class_stride, half_stride, column_stride
    cdef bint is_sparse, centers_lazily

    # The rule and the frame.
    cdef bint is_exponential, follows_distance
    cdef double clip, eta, largest_eta, alpha, noise, retention, recency
    cdef double constant, weight_unit
    cdef const double[::1] class_factors
    cdef uint64_t seed

    # The iterate.
    cdef double* table
    cdef double[:, ::1] intercepts  # current, averaged, and at the start
    cdef double scale, fade, share, square_sum, square_norm, distance, lag
    cdef int64_t n_steps

    # The gradient of the step in the making, and the loss so far.
    cdef double gradient_square, gradient_dot_coef, decay, loss, loss_weight

    # k values each, but `factors` has 2 k. All share the allocation of `shift`.
    cdef (double*) shift, average_shift, v_dot_mean, average_dot_mean
    cdef (double*) products, slopes, slope_sums, average_scores
    cdef (double*) gradient_dot_mean, intercept_gradient, factors

    cdef Queue queue  # for a large dense model only
    cdef Gradient gradient  # for mini-batches and noise only
    cdef double* noise_draw

    def __cinit__(self, Reader reader, iterate, frame, rule):
        cdef double[:, :, :] table = iterate.table
        self.reader = reader
        self.table = &table[0, 0, 0]
        self.k, self.width = table.shape[0], table.shape[2]
        self.is_sparse = reader.is_sparse and not reader.expands
        if self.is_sparse:
            self.class_stride, self.half_stride = 1, self.k
            self.column_stride = 2 * self.k
        else:
            self.class_stride, self.half_stride = 2 * self.width, self.width
            self.column_stride = 1
        self.centers_lazily = self.is_sparse and reader.mean_square > 0

        self.is_exponential = rule.loss == "exponential"
        self.follows_distance = rule.eta0 is None
        self.clip, self.alpha = rule.exponent_clip, rule.alpha
        self.noise, self.recency = rule.gradient_noise, rule.recency
        self.retention = rule.retention
        self.eta, self.largest_eta = rule.eta_range(frame)
        self.constant, self.weight_unit = frame.constant, frame.weight_unit
        self.class_factors = frame.class_factors

        self.intercepts, self.seed = iterate.intercepts, iterate.seed
        self.square_sum, self.square_norm = iterate.square_sum, iterate.square_norm
        self.distance, self.n_steps = iterate.distance, iterate.n_steps
        self.lag = iterate.lag if self.retention < 1 else 0
        self.scale = self.fade = 1

        self.shift = <double*>zeros(12 * self.k, sizeof(double))
        self.average_shift = self.shift + self.k
        self.v_dot_mean = self.shift + 2 * self.k
        self.products = self.shift + 3 * self.k
        self.slopes = self.shift + 4 * self.k
        self.slope_sums = self.shift + 5 * self.k
        self.gradient_dot_mean = self.shift + 6 * self.k
        self.intercept_gradient = self.shift + 7 * self.k
        self.average_dot_mean = self.shift + 8 * self.k
        self.average_scores = self.shift + 9 * self.k
        self.factors = self.shift + 10 * self.k
        self.gradient.k = self.queue.k = self.k
        self.queue.width = self.width
        if rule.batch_size > 1 or self.noise > 0:
            self.gradient.values = <double*>zeros(self.k * self.width, sizeof(double))
            self.gradient.columns = <ptrdiff_t*>zeros(self.width, sizeof(ptrdiff_t))
            self.gradient.is_listed = <char*>zeros(self.width, 1)
        elif 1 < self.k and LARGE_MODEL <= self.k * self.width and not (
            self.is_sparse or self.retention < 1
        ):
            self.queue.factors = <double*>zeros(
                QUEUE * (2 * self.k + self.width) + CACHE_LINE, sizeof(double)
            )
            self.queue.rows = line_aligned(self.queue.factors + QUEUE * 2 * self.k)
        if self.noise > 0:
            self.noise_draw = <double*>zeros(self.k * (self.width + 1), sizeof(double))

    def __dealloc__(self):
        PyMem_Free(self.shift)
        PyMem_Free(self.queue.factors)
        PyMem_Free(self.gradient.values)
        PyMem_Free(self.gradient.columns)
        PyMem_Free(self.gradient.is_listed)
        PyMem_Free(self.noise_draw)

    cdef inline double mean(self, ptrdiff_t column) noexcept nogil:
        return self.reader.center[column] * self.reader.scale[column]

    cdef double fold(self) noexcept nogil:
        """Make V the coefficients and U their average; return the squared norm of V."""
        cdef ptrdiff_t c, j, half = self.half_stride
        cdef double scale = self.scale, fade = self.fade, share = self.share
        cdef double mean, square = 0
        cdef double* cell
        flush_queue(&self.queue, self.table)
        memset(self.v_dot_mean, 0, self.k * sizeof(double))
        memset(self.average_dot_mean, 0, self.k * sizeof(double))
        for j in range(self.width):
            for c in range(self.k):
                cell = self.table + j * self.column_stride + c * self.class_stride
                cell[half] = fade * cell[half] + share * cell[0]
                cell[0] *= scale
                if self.centers_lazily:
                    mean = self.mean(j)
                    cell[0] += self.shift[c] * mean
                    cell[half] += self.average_shift[c] * mean
                    self.v_dot_mean[c] += cell[0] * mean
                    self.average_dot_mean[c] += cell[half] * mean
                square += cell[0] * cell[0]
        memset(self.shift, 0, 2 * self.k * sizeof(double))
        self.scale, self.fade, self.share = 1, 1, 0
        self.reader.work += self.k * self.width
        return square

    cdef inline void multiply(
        self, const double* half, const Row* row, double* products
    ) noexcept nogil:
        """Multiply the row by V or by U."""
        cdef ptrdiff_t c
        if self.is_sparse:
            sparse_dots(products, half, self.k, row.columns, row.values, row.size)
        else:
            for c in range(self.k):
                if self.queue.rows != NULL:  # then add_to_class does not fetch
                    self.reader.fetch_part(c, self.k)
                products[c] = dot(half + c * self.class_stride, row.values, row.size)

    cdef inline double loss_and_slopes(self, double* scores, int code) noexcept nogil:
        if self.is_exponential:
            return exponential_loss(scores, self.k, code, self.clip)
        return log_loss(scores, self.k, code)

    cdef void score_average(self, const Row* row) noexcept nogil:
        """Set `average_scores`, while `products` holds the row times V."""
        cdef ptrdiff_t c
        self.multiply(self.table + self.half_stride, row, self.average_scores)
        for c in range(self.k):
            self.average_scores[c] = (
                self.fade * self.average_scores[c]
                + self.share * self.products[c]
                + self.average_shift[c] * row.dot_mean
                - self.average_dot_mean[c]
                + self.intercepts[1, c]
            )

    cdef inline int differentiate(
        self, const int64_t* rows, ptrdiff_t left, double portion, Row* row
    ) except -1 nogil:
        """Read the next row and set `slopes`, for its `portion` of the step."""
        cdef ptrdiff_t c
        cdef double loss, weight
        self.reader.look_ahead(rows, left)
        self.reader.read_raw(rows[0], row)
        self.reader.to_frame(row)
        self.multiply(self.table, row, self.products)
        multiply_queue(&self.queue, row, self.products)
        if self.is_sparse and left > 1:
            self.reader.fetch_cells(rows[1], self.table, self.column_stride)
        if self.retention < 1:
            self.score_average(row)
        for c in range(self.k):
            self.products[c] = self.scale * (self.products[c] - self.v_dot_mean[c])
            if self.centers_lazily:
                self.products[c] += self.shift[c] * (
                    row.dot_mean - self.reader.mean_square
                )
            self.slopes[c] = self.products[c] + self.intercepts[0, c]
        loss = self.loss_and_slopes(self.slopes, row.code)

        weight = row.weight / self.weight_unit
        self.decay += self.alpha * weight * portion
        self.loss_weight += weight
        self.loss += weight * self.alpha * self.square_norm / 2
        weight *= self.class_factors[row.code]
        self.loss += weight * loss
        if self.retention < 1:
            self.lag = self.retention * self.lag + weight * (
                self.loss_and_slopes(self.average_scores, row.code) - loss
            )
        for c in range(self.k):
            self.slopes[c] *= weight * portion
            self.gradient_dot_coef += self.slopes[c] * self.products[c]
        return self.reader.spend(self.k * row.size)

    cdef inline double begin_step(self, double retention) noexcept nogil:
        """Take the step, but for adding the gradient to V; return the factor."""
        cdef ptrdiff_t c
        cdef double rate = 0, eta = self.eta, shrink, square
        square = self.gradient_square + self.decay * (
            2 * self.gradient_dot_coef + self.decay * self.square_norm
        )
        for c in range(self.k):
            square += self.intercept_gradient[c] * self.intercept_gradient[c]
        self.square_sum = retention * self.square_sum + max(square, 0)
        if self.follows_distance:
            eta = min(max(eta, self.distance), self.largest_eta)
        if self.square_sum > 0:
            rate = eta / sqrt(self.square_sum)

        shrink = 1 - rate * self.decay
        self.square_norm = max(
            shrink * (shrink * self.square_norm - 2 * rate * self.gradient_dot_coef)
            + rate * self.gradient_square * rate,
            0,
        )
        self.scale *= shrink
        for c in range(self.k):
            self.shift[c] = shrink * self.shift[c] + rate * self.slope_sums[c]
            self.intercepts[0, c] -= rate * self.intercept_gradient[c] * self.constant
        if not SMALLEST_SCALE < fabs(self.scale) <= 1:
            self.fold()
        self.decay = self.gradient_dot_coef = 0
        return -rate / self.scale

    cdef inline void end_step(self, double factor, double retention) noexcept nogil:
        """Move the average towards the new iterate, and measure how far that is."""
        cdef ptrdiff_t c
        cdef double moved, square = self.square_norm
        cdef double pull = self.recency / (self.n_steps + self.recency)
        if retention < 1:
            pull = max(pull, 1 - pow(retention, self.recency))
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
                self.intercepts[1, c] += pull * (
                    self.intercepts[0, c] - self.intercepts[1, c]
                )
                moved = (self.intercepts[0, c] - self.intercepts[2, c]) / self.constant
                square += moved * moved
        self.distance = max(retention * self.distance, sqrt(square))
        self.fade *= 1 - pull
        self.share += pull * (self.scale - self.share)
        if self.fade < SMALLEST_FADE:
            self.fold()
        self.n_steps += 1

    cdef inline void add_to_class(
        self, ptrdiff_t c, double to_v, double to_u, const double* values
    ) noexcept nogil:
        # The upcoming row is fetched once, and only a dense one is as wide as this.
        cdef bint fetches = c == 0 and not self.reader.is_sparse
        add_to_pair(
            self.table + c * self.class_stride, to_v, to_u, values, self.width,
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
            sparse_add(self.table, k, self.factors, row.columns, row.values, row.size)
        elif self.queue.rows != NULL:
            enqueue(&self.queue, self.table, &row, self.factors)
        else:
            for c in range(k):
                self.add_to_class(c, self.factors[c], self.factors[k + c], row.values)
        self.end_step(factor, self.retention)
        return 0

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
            flush_sparse(&self.gradient, self.table, factor, undo)
        else:
            for c in range(k):
                self.add_to_class(c, factor, undo, gradient + c * width)
            memset(gradient, 0, k * width * sizeof(double))
        self.end_step(factor, retention)
        return 0

    cdef void add_noise(self) noexcept nogil:
        cdef ptrdiff_t c, width = self.width, size = width + (self.constant > 0)
        cdef double* draw = self.noise_draw
        draw_from_ball(draw, self.k * size, self.noise, self.seed, self.n_steps)
        for c in range(self.k):
            add_scaled(self.gradient.values + c * width, 1, draw, width)
            self.gradient_dot_coef += self.scale * dot(
                self.table + c * self.class_stride, draw, width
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
                    self.gradient_dot_mean[c] += value * self.mean(column)
        for c in range(self.k):
            square += self.slope_sums[c] * (
                self.slope_sums[c] * self.reader.mean_square
                - 2 * self.gradient_dot_mean[c]
            )
        self.gradient_square = max(square, 0)


def run_pass(Reader reader, const int64_t[::1] rows, iterate, frame, rule):
    """Step through `rows`, changing `iterate`; return their summed loss and weight.

    Each row's loss is taken just before the step that learns from it.
    """
    cdef ptrdiff_t start = 0, n_rows = rows.shape[0]
    cdef ptrdiff_t batch_size = min(rule.batch_size, n_rows)
    reader.set_frame(frame, rule.gradient_noise > 0 or frame.is_far_from_origin)
    iterate.lay_out(by_column=reader.is_sparse and not reader.expands)
    cdef Pass run = Pass(reader, iterate, frame, rule)
    with nogil:
        if run.centers_lazily:
            run.fold()  # for the products with the mean
        while start < n_rows:
            if run.gradient.values == NULL:
                run.step_on_row(&rows[start], n_rows - start)
            else:
                run.step_on_batch(
                    &rows[start], n_rows - start, min(batch_size, n_rows - start)
                )
            start += batch_size
        run.square_norm = run.fold()
    iterate.square_sum, iterate.square_norm = run.square_sum, run.square_norm
    iterate.distance, iterate.n_steps = run.distance, run.n_steps
    iterate.lag = run.lag
    return run.loss, run.loss_weight
