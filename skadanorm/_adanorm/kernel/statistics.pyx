# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Running moments of the columns and of the rows' norms, plain and robust.

Only nonzero values enter, so dense and sparse rows give the same bits.
"""

from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int64_t

from skadanorm._adanorm.kernel.reader cimport Row, RowReader
from skadanorm._adanorm.kernel.vectors cimport dot

# A value is wild beyond this many spreads, and a row beyond this many typical norms.
# Even a lognormal column has only about one such value in a thousand.
cdef double wild = 10
# A wild value counts as one at this many spreads. Up to a ninth of the values can then
# be wild, while a lasting change of scale still gets through.
cdef double WILD_COUNTS_AS = 3

cdef enum:
    # Values are judged by the blocks before theirs. Nothing guards the first block, so
    # among the early values a far narrower block overrules those before it.
    block = 16
    early = 128
    # Where robust moments serve only for a warning, one row in so many will do.
    STRIDE = 8

WILD, BLOCK, EARLY = wild, block, early


cdef struct Moments:
    double weight, mean, deviations  # the last is the weighted sum of their squares


cdef struct RobustMoments:
    Moments closed, open  # of the full blocks, and of the values since
    double count


cdef inline void add_value(Moments* m, double value, double weight) noexcept nogil:
    """Welford's update."""
    cdef double deviation = value - m.mean
    m.weight += weight
    m.mean += deviation * (weight / m.weight)
    m.deviations += weight * deviation * (value - m.mean)


cdef inline double spread(const Moments* m, bint about_zero) noexcept nogil:
    """Return the weighted sum of squares about the mean, or about zero."""
    return m.deviations + (m.weight * m.mean * m.mean if about_zero else 0)


cdef inline void add_robustly(
    RobustMoments* m, double value, double weight, bint about_zero
) noexcept nogil:
    cdef double center = 0 if about_zero else m.closed.mean
    # Values that have all been equal can only be judged by their size.
    cdef double squares = spread(&m.closed, about_zero or m.closed.deviations == 0)
    cdef double gap = value - center
    if gap * gap * m.closed.weight > wild * wild * squares:
        value = center + copysign(WILD_COUNTS_AS * sqrt(squares / m.closed.weight), gap)
    add_value(&m.open, value, weight)
    m.count += 1
    if <int64_t>m.count % block == 0:
        close_block(m, about_zero)


cdef void close_block(RobustMoments* m, bint about_zero) noexcept nogil:
    cdef double ratio = m.closed.weight / m.open.weight
    cdef double squares = ratio * spread(&m.open, about_zero)
    if m.count <= early and 0 < wild * wild * squares < spread(&m.closed, about_zero):
        m.closed.mean = m.open.mean
        m.closed.deviations = ratio * m.open.deviations
    add_value(&m.closed, m.open.mean, m.open.weight)
    m.closed.deviations += m.open.deviations
    m.open.weight = m.open.mean = m.open.deviations = 0


cdef double* cells(double[:, ::1] array):
    return &array[0, 0] if array is not None and array.shape[0] else NULL


def add_rows(
    RowReader reader, const int64_t[::1] rows, statistics, scaling, double limit
):
    """Add rows to `statistics`, up to the first whose scaled square exceeds `limit`.

    Return the number of rows added, and whether the last of them was such a row. With
    robust scaling, a column's first value also sets its scale.
    """
    cdef double[::1] class_totals = statistics.class_totals, scale = None
    cdef Moments* plain = <Moments*>cells(statistics.plain)
    cdef RobustMoments* robust = <RobustMoments*>cells(statistics.robust)
    cdef RobustMoments* norms = <RobustMoments*>cells(statistics.norms)
    cdef double square_total = statistics.square_total, unit = statistics.weight_unit
    cdef double value, square, new_gain = scaling.new_gain
    cdef double new_unit = scaling.new_unit, unit_range = scaling.unit_range
    cdef bint is_robust = statistics.standardize == "robust", exceeded = False, surveys
    cdef int64_t done = 0, n_rows = statistics.n_rows
    cdef ptrdiff_t j, column, size
    cdef Row row
    if new_gain > 0:
        scale = scaling.scale
    if limit < INFINITY:
        reader.set_scaling(scaling, False)
    with nogil:
        while done < rows.shape[0] and not exceeded:
            reader.look_ahead(&rows[done], rows.shape[0] - done)
            reader.read_raw(rows[done], &row)
            row.weight /= unit
            class_totals[row.code] += row.weight
            surveys = robust != NULL and (
                is_robust or n_rows < early or (plain != NULL and n_rows % STRIDE == 0)
            )
            size = row.size if (surveys or plain != NULL) and row.weight > 0 else 0
            for j in range(size):
                value = row.values[j]
                column = j if row.columns == NULL else row.columns[j]
                if value != 0 and plain != NULL:
                    add_value(plain + column, value, row.weight)
                if value != 0 and surveys:
                    if new_gain > 0 and robust[column].count == 0:
                        scale[column] = new_gain / min(
                            max(new_unit, fabs(value) / unit_range),
                            fabs(value) * unit_range,
                        )
                    add_robustly(robust + column, value, row.weight, False)
            if norms != NULL:
                square = dot(row.values, row.values, row.size)
                square_total += row.weight * square
                if square > 0 and row.weight > 0:
                    add_robustly(norms, sqrt(square), row.weight, True)
            if limit < INFINITY:
                reader.scale_row(&row)
                exceeded = row.square > limit
            reader.spend(4 * row.size)
            done += 1
            n_rows += 1
    statistics.square_total, statistics.n_rows = square_total, n_rows
    return done, exceeded
