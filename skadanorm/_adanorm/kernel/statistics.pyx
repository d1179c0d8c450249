# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, cpow=True, initializedcheck=False
"""Running moments of the columns and of the rows' norms, and the columns' scales.

Only nonzero values enter, so dense and sparse rows give the same bits. A missing value
is no zero: its row does not count for that column.
"""

from libc.math cimport INFINITY, copysign, exp, fabs, log, sqrt
from libc.stdint cimport int64_t

import numpy as np

from skadanorm._adanorm.kernel.buffers cimport change_doubles, read_int64
from skadanorm._adanorm.kernel.flaws cimport Flaws, Moments, wild
from skadanorm._adanorm.kernel.reader cimport Row, RowReader, lazy_mean
from skadanorm._adanorm.kernel.vectors cimport dot

# A wild value counts as one at this many spreads. Up to a ninth of the values can then
# be wild, while a lasting change of scale still gets through.
cdef double WILD_COUNTS_AS = 3

cdef enum:
    # Values are judged by the blocks before theirs. Nothing guards the first block, so
    # among the early values a far narrower block overrules those before it. So it does
    # at any time if those were all equal, which makes them a code such as -999.
    block = 16
    early = 128
    # A column has moved to a new level after a block of wild values that are at most
    # this many rows apart. If a ninth of its values are wild by chance, that takes
    # about a billion rows.
    RUN_GAP = 3

# A column whose spread is below this share of its mean holds only rounding error.
cdef double CONSTANT_SPREAD = 1e-13
# standardize=True scales a column that is nonzero in a smaller share of the rows as if
# it had this share, or its few rows would dwarf all others.
cdef double RARE_SHARE = 0.01
# Below this share of nonzeros, a robust scale no longer grows with the root of the
# column's rarity but with its logarithm, as an inverse document frequency does.
cdef double SPARSE_SHARE = 0.3
# A few values say little about a sparse column's unit. Until it has a block of them, it
# takes the typical unit of the sparse columns, as far as this factor from its own.
cdef double UNIT_RANGE = 2
# Robust scaling centres only the columns that are nonzero in this share of the rows:
# most words that a stream has seen once never return, so their means mislead. So does
# any scaling under an L1 penalty, whose threshold rules out lazy means.
cdef double CENTRED_SHARE = 0.5
# A column that has moved may move again, and until that is learned it spoils all rows.
# It is charged with this share of the rows, which mutes it if it is all but useless.
cdef double MOVE_SPOILS = 0.002

WILD, BLOCK, EARLY = wild, block, early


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


cdef inline bint add_robustly(
    RobustMoments* m, double value, double weight, bint about_zero
) noexcept nogil:
    """Return whether the earlier values have been overruled."""
    cdef double center = 0 if about_zero else m.closed.mean
    # Values that have all been equal can only be judged by their size.
    cdef double squares = spread(&m.closed, about_zero or m.closed.deviations == 0)
    cdef double gap = value - center
    if gap != 0 and m.count > block and m.closed.deviations + m.open.deviations == 0:
        if m.open.weight > 0 and m.open.mean == center and not about_zero:
            # The last block of a code ends here.
            m.closed, m.open = all_values(m), Moments(0, 0, 0)
            m.count += block - <int64_t>m.count % block
    if gap * gap * m.closed.weight > wild * wild * squares:
        value = center + copysign(WILD_COUNTS_AS * sqrt(squares / m.closed.weight), gap)
    add_value(&m.open, value, weight)
    m.count += 1
    return <int64_t>m.count % block == 0 and close_block(m, about_zero)


cdef inline Moments all_values(const RobustMoments* m) noexcept nogil:
    cdef Moments both = m.closed
    if m.open.weight > 0:
        add_value(&both, m.open.mean, m.open.weight)
        both.deviations += m.open.deviations
    return both


cdef bint close_block(RobustMoments* m, bint about_zero) noexcept nogil:
    cdef double ratio = m.closed.weight / m.open.weight
    cdef double squares = ratio * spread(&m.open, about_zero)
    cdef double before = spread(&m.closed, about_zero)
    if before == 0:
        before = m.closed.weight * (m.open.mean - m.closed.mean) ** 2
    elif m.count > early:
        before = 0
    cdef bint overrules = 0 < wild * wild * squares < before
    if overrules:
        m.closed.mean = m.open.mean
        m.closed.deviations = ratio * m.open.deviations
    m.closed = all_values(m)
    m.open.weight = m.open.mean = m.open.deviations = 0
    return overrules


cdef inline void note_value(double* pair, double value) noexcept nogil:
    """Keep a column's first two nonzero values; a third makes the second infinite."""
    if pair[0] == 0:
        pair[0] = value
    elif value != pair[0] and value != pair[1]:
        pair[1] = value if pair[1] == 0 else INFINITY


cdef inline bint follows_zeros(
    const RobustMoments* m, Flaws* flaws, int64_t n_rows
) noexcept nogil:
    """If a late column's first block is a narrow run, the zeros before it were a code."""
    if m.count == 1:
        flaws.last_row = n_rows
    if m.count != block or flaws.last_row < n_rows - block * RUN_GAP:
        return False
    cdef double before = flaws.last_row * m.closed.weight / block
    if before < flaws.missing + m.closed.weight or not (
        0 < wild * wild * m.closed.deviations < spread(&m.closed, True)
    ):
        return False
    flaws.missing = before
    return True


cdef inline double shared_unit(double own, double typical) noexcept nogil:
    return min(max(typical, own / UNIT_RANGE), own * UNIT_RANGE) if typical else own


cdef inline double present(
    const Flaws* flaws, const Moments* m, double total
) noexcept nogil:
    """Return the weight of the rows in which a column's cell was not missing."""
    return max(total - flaws.missing, m.weight) if flaws.missing > 0 else total


cdef inline void move_level(Moments* m, const Moments* run, double gap) noexcept nogil:
    """Centre on the run. With a `gap` to the old level, both levels count alike."""
    cdef double variance = run.deviations / run.weight + gap * gap / 4
    m.mean, m.deviations = run.mean, max(m.deviations, m.weight * variance)


cdef bint follow_levels(
    RowReader reader,
    const Row* row,
    int64_t n_rows,
    const double* class_totals,
    ptrdiff_t n_classes,
    Moments* plain,
    RobustMoments* robust,
    Flaws* flaws,
) noexcept nogil:
    """Count the scaled row's wild cells; return whether a column has now moved."""
    cdef ptrdiff_t j, column
    cdef double value, center, scale, gap, total = 0
    cdef bint has_moved = False
    cdef Moments m
    cdef Flaws* f
    for j in range(n_classes):
        total += class_totals[j]
    for j in range(row.size):
        if fabs(row.values[j]) <= wild - 1:  # a lazy mean is at most 1
            continue
        column = j if row.columns == NULL else row.columns[j]
        center, scale, f = reader.center[column], reader.scale[column], flaws + column
        value = row.values[j]
        if row.columns != NULL and j >= reader.n_filled:
            value -= center * scale
        m = plain[column] if plain != NULL else all_values(robust + column)
        # The values of a rare column are large by design.
        if fabs(value) <= wild or m.weight < CENTRED_SHARE * present(f, &m, total):
            continue
        if n_rows - f.last_row > RUN_GAP:
            f.run = Moments(0, 0, 0)
        # Wild values in a burst of one minor class tell that class, not a new level.
        if f.last_code != row.code or 2 * class_totals[row.code] >= total:
            add_value(&f.run, center + value / scale, 1)
        f.last_row, f.last_code = n_rows, row.code
        if f.run.weight < block:
            continue
        if plain != NULL:
            move_level(plain + column, &f.run, f.run.mean - m.mean)
        else:
            robust[column].closed, robust[column].open = m, Moments(0, 0, 0)
            move_level(&robust[column].closed, &f.run, 0)
        f.spoiled = max(f.spoiled, MOVE_SPOILS * total)
        f.run, has_moved = Moments(0, 0, 0), True
    return has_moved


def add_rows(
    RowReader reader,
    rows,
    statistics,
    scaling=None,
    double limit=INFINITY,
    bint follows_levels=False,
):
    """Add rows to `statistics`, up to the first that shows `scaling` to be wrong.

    That is one whose scaled square exceeds `limit`, or that ends a column's move to a
    new level. Return the number of rows added, and whether the last was such a row.
    Only a stream has a `scaling`. It also stops at the first row of a class, and with
    robust scaling a column's first value sets its scale.
    """
    cdef const int64_t* order = read_int64(rows)
    cdef double* class_totals = change_doubles(statistics.class_totals)
    cdef double* scale = NULL
    cdef Moments* plain = <Moments*>change_doubles(statistics.plain)
    cdef RobustMoments* robust = <RobustMoments*>change_doubles(statistics.robust)
    cdef RobustMoments* norms = <RobustMoments*>change_doubles(statistics.norms)
    cdef Flaws* flaws = <Flaws*>change_doubles(statistics.flaws)
    cdef bint scales_rows = limit < INFINITY or follows_levels
    cdef double* pairs = change_doubles(statistics.pairs)
    cdef double unit = statistics.weight_unit
    cdef bint is_stream = scaling is not None
    cdef double value, square, new_gain = 0, new_unit = 0
    cdef bint exceeded = False, is_first = False, has_moved
    cdef int64_t done = 0, n_rows = statistics.n_rows
    cdef ptrdiff_t j, column, n = len(rows)
    cdef ptrdiff_t n_classes = len(statistics.class_totals)
    cdef Row row
    if is_stream and scaling.new_gain > 0:
        new_gain, new_unit = scaling.new_gain, scaling.new_unit
        scale = change_doubles(scaling.scale)
    if scales_rows:
        reader.set_scaling(scaling, False)
    with nogil:
        while done < n and not (exceeded or is_first):
            reader.look_ahead(order + done, n - done)
            reader.read_raw(order[done], &row)
            row.weight /= unit
            is_first = is_stream and class_totals[row.code] == 0
            class_totals[row.code] += row.weight
            for j in range(row.size if flaws != NULL and row.weight > 0 else 0):
                value = row.values[j]
                column = j if row.columns == NULL else row.columns[j]
                if value != value:
                    flaws[column].missing += row.weight
                elif value != 0 and plain != NULL:
                    add_value(plain + column, value, row.weight)
                elif value != 0:
                    if new_gain > 0 and robust[column].count == 0:
                        scale[column] = new_gain / shared_unit(fabs(value), new_unit)
                    has_moved = add_robustly(robust + column, value, row.weight, False)
                    if pairs != NULL:
                        note_value(pairs + 2 * column, value)
                    if pairs != NULL and is_stream:
                        exceeded |= has_moved and follows_levels or follows_zeros(
                            robust + column, flaws + column, n_rows
                        )
            if norms != NULL:
                square = dot(row.values, row.values, row.size)
                if square > 0 and row.weight > 0:
                    add_robustly(norms, sqrt(square), row.weight, True)
            if scales_rows:
                reader.scale_row(&row)
                exceeded |= row.square > limit
            if follows_levels and row.square > wild * wild:
                exceeded |= follow_levels(
                    reader, &row, n_rows, class_totals, n_classes, plain, robust, flaws
                )
            reader.spend(4 * row.size)
            done += 1
            n_rows += 1
    statistics.n_rows = n_rows
    return done, exceeded


cdef inline double rarity_gain(double share) noexcept nogil:
    """Return 1 / sqrt(share), continued along its tangent in the logarithm."""
    return (1 + log(max(SPARSE_SHARE / share, 1)) / 2) / sqrt(SPARSE_SHARE)


cdef double typical_unit(
    const RobustMoments* robust, const Flaws* flaws, ptrdiff_t n, double total
) noexcept nogil:
    """Return the geometric mean size of the sparse columns' values; 0 without any."""
    cdef ptrdiff_t j
    cdef double logs = 0, weight = 0, square
    cdef Moments m
    for j in range(n):
        m = all_values(robust + j)
        if 0 < m.weight < SPARSE_SHARE * present(flaws + j, &m, total):
            square = spread(&m, True) / m.weight
            if square > 0:
                logs += m.weight * log(square)
                weight += m.weight
    return exp(logs / weight / 2) if weight > 0 else 0


def scale_columns(scaling, statistics, rule):
    """Give `scaling` the centre and scale of each column, and the sums over them."""
    cdef const Moments* plain = <Moments*>change_doubles(statistics.plain)
    cdef const RobustMoments* robust = <RobustMoments*>change_doubles(statistics.robust)
    cdef const Flaws* flaws = <Flaws*>change_doubles(statistics.flaws)
    cdef const double* pairs = change_doubles(statistics.pairs)
    cdef ptrdiff_t j, n = len(statistics.flaws)
    cdef bint centers = rule.fit_intercept, centers_all = plain != NULL and rule.l1 == 0
    cdef double total = statistics.class_totals.sum(), row_square = 0, lazy_square = 0
    cdef double share, absent, mean, variance, wanted, size, seen
    # No column counts as rarer than a new one, or a forgotten one would gain for ever.
    cdef double new_share = 1 / (min(statistics.n_rows, rule.half_life) + 1)
    cdef double unit = 0 if plain != NULL else typical_unit(robust, flaws, n, total)
    cdef Moments m
    scaling.center, scaling.scale = np.zeros(n), np.zeros(n)
    cdef double[::1] center = scaling.center, scale = scaling.scale
    for j in range(n):
        m = plain[j] if plain != NULL else all_values(robust + j)
        if m.weight == 0:
            continue
        # The two weights were summed in different orders; rounding is not a zero entry.
        seen = present(flaws + j, &m, total)
        absent = 1 - m.weight / seen if seen - m.weight >= 1e-10 * total else 0
        share = 1 if absent == 0 else m.weight / seen
        mean = share * m.mean
        variance = m.deviations / seen + absent * mean * m.mean
        if not centers:  # nothing could make up for a shift
            mean, variance = 0, variance + mean * mean
        if centers_all or share >= CENTRED_SHARE:
            center[j] = mean
        if variance <= (CONSTANT_SPREAD * mean) ** 2:
            continue
        wanted = 1  # the variance of the scaled column
        if plain != NULL:
            wanted = min(share / RARE_SHARE, 1)
        elif pairs != NULL and (pairs[2 * j + 1] == 0) != (absent == 0) and (
            pairs[2 * j + 1] < INFINITY and centers
        ):
            # Two values, of which one may be zero. By its deviation, a rare category
            # would escape the penalty.
            wanted = variance / ((pairs[2 * j] - pairs[2 * j + 1]) / 2) ** 2
        elif share < SPARSE_SHARE:
            wanted = share * rarity_gain(max(share, new_share)) ** 2
            if robust[j].count < block:
                size = sqrt(spread(&m, True) / m.weight)
                wanted *= (size / shared_unit(size, unit)) ** 2
        scale[j] = sqrt(wanted) / sqrt(variance)
        row_square += wanted * (seen / total)
        lazy_square += lazy_mean(center[j], scale[j], centers_all) ** 2
    scaling.row_square, scaling.lazy_square = row_square, lazy_square
    scaling.largest_lazy_mean = 1.0 if centers_all else 0.0
    if plain == NULL:
        scaling.new_gain, scaling.new_unit = rarity_gain(new_share), unit
