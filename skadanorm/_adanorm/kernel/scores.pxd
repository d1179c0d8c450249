from libc.stdint cimport int64_t

from skadanorm._adanorm.kernel.flaws cimport Flaws
from skadanorm._adanorm.kernel.priors cimport ClassRates, Run
from skadanorm._adanorm.kernel.reader cimport Row, RowReader
from skadanorm._adanorm.kernel.table cimport Table

cdef enum:
    CURRENT, AVERAGE, START, CORRECTION  # the rows of `intercepts`

cdef void* zeros(size_t count, size_t size) except NULL


cdef class Scorer(Table):
    cdef RowReader reader
    cdef bint is_sparse, centers_lazily, scores_average
    cdef bint takes_average  # the loss and its slopes are the average's

    # The rule and the scaling.
    cdef bint is_exponential
    cdef double clip, score_unit, l1, l2, retention, recency, batch_size
    cdef double per_weight_unit, clipped_norm, wild_norm
    cdef const double* class_factors

    # The iterate, besides its table.
    cdef double* intercepts[4]
    cdef const double* offset  # or NULL
    cdef double square_sum, lag
    cdef int64_t n_averaged
    cdef ClassRates rates  # `totals` is NULL unless the intercept follows them
    cdef Run* run  # NULL unless the rows of a burst count for less
    cdef Flaws* flaws  # NULL unless wild cells are blamed for errors

    # Sums over the rows of the step in the making, and over those of the pass.
    cdef double gradient_dot_coef, step_weight, loss, loss_weight
    # k values each, in one allocation and in this order.
    cdef (double*) products, average_scores, offset_scores, slopes

    cdef double span(self) noexcept nogil
    cdef int differentiate(
        self, const int64_t* rows, ptrdiff_t left, double portion, Row* row
    ) except -1 nogil


cdef inline void count_weight(
    Scorer self, double weight, double portion
) noexcept nogil:
    """Add rows of this weight, and their share of the penalty, to the sums."""
    self.step_weight += weight * portion
    self.loss_weight += weight
    self.loss += weight * (
        self.l2 * self.square_norm / 2 + self.l1 * self.absolute_norm
    )
