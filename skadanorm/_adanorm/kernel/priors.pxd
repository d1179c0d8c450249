# cython: cdivision=True
"""The intercept of a stream, which follows the frequencies of the classes.

Steps alone would have to carry it to the log of a rare class's share, and that distance
would make them large. So it moves with the log of each class's count.

The iterate's probabilities are right on average, but those of the averaged iterate are
too low for a class that is rare or new. So the average predicts each row too, and its
intercept is corrected by the ratio of the class's rate to the predicted one.
"""

from libc.math cimport log, sqrt
from libc.stdint cimport int64_t


cdef struct ClassRates:
    ptrdiff_t n_classes
    int64_t n_rows
    # For each class, its weight in all rows. Then, as means over the recent rows: its
    # weight, its predicted probability, and what its own rows lacked of probability 1.
    double* totals
    double* observed
    double* predicted
    double* missed


# The latest rows of a stream, which all have one class: `Iterate.run`.
cdef struct Run:
    double code
    double surprise  # minus the logarithm of the chance that shuffled rows do this
    double discounted  # the rows' worth that all bursts so far have lost


cdef enum:
    BURST = 7  # this surprise comes by chance about once in a thousand runs


cdef inline double sum_of(const double* values, ptrdiff_t n) noexcept nogil:
    cdef ptrdiff_t c
    cdef double total = 0
    for c in range(n):
        total += values[c]
    return total


cdef inline double burst_factor(
    Run* run, ClassRates* rates, int code, double weight
) noexcept nogil:
    """Return the factor on a row's weight, which falls in a long run of one class.

    Nothing in such a burst says where the class ends, so its steps would soon give it
    every row. Its rows still count in full towards the frequency of the class.
    """
    cdef double total = sum_of(rates.totals, rates.n_classes)
    cdef ptrdiff_t c
    cdef double factor, usual, one_row = total / max(rates.n_rows, 1)
    if code != run.code:
        run.code, run.surprise = code, 0
    elif total > 0:
        run.surprise += log((total + one_row) / (rates.totals[code] + one_row))
    factor = BURST / max(run.surprise, BURST)
    factor *= factor
    run.discounted += 1 - factor
    rates.totals[code] += (1 - factor) * weight
    # Nor does it tell the rates to come: the recent ones give way to those of all rows.
    for c in range(rates.n_classes if factor < 1 else 0):
        usual = (1 - factor) * rates.totals[c] / rates.n_rows
        rates.observed[c] = factor * rates.observed[c] + usual
        rates.predicted[c] = factor * rates.predicted[c] + usual
    return factor


cdef inline void count_row(
    ClassRates* rates,
    int code,
    double weight,
    const double* slopes,
    double recency,
    double span,
) noexcept nogil:
    """`slopes` are those of the average's log loss on the row.

    The recent rows are weighted as the steps of an average that has `span` rows.
    """
    cdef ptrdiff_t c, n = rates.n_classes
    cdef double slope, own, pull = recency / (span + recency)
    for c in range(n):
        own = c == code
        slope = slopes[c] if n > 2 else (2 * c - 1) * slopes[0]
        rates.observed[c] += pull * (weight * own - rates.observed[c])
        rates.predicted[c] += pull * (weight * (own + slope) - rates.predicted[c])
        rates.missed[c] += pull * (-weight * own * slope - rates.missed[c])
    rates.totals[code] += weight
    rates.n_rows += 1


cdef inline double average_recency(
    const ClassRates* rates, double recency
) noexcept nogil:
    """Where one class has over 99% of the rows, few rows teach anything.

    The iterate is then noisy rather than behind, so the average reaches further back.
    """
    cdef ptrdiff_t c
    cdef double largest = 0, total = sum_of(rates.totals, rates.n_classes)
    for c in range(rates.n_classes):
        largest = max(largest, rates.totals[c])
    if largest <= 0.99 * total:
        return recency
    return 1 + (recency - 1) * (1 - largest / total) / 0.01


cdef inline void to_scores(double* logs, ptrdiff_t n, double unit) noexcept nogil:
    """Turn a logarithm for each class into the model's scores, in place."""
    cdef ptrdiff_t c
    cdef double mean = sum_of(logs, n) / n
    if n == 2:
        logs[0] = unit * (logs[1] - logs[0])
        return
    for c in range(n):
        logs[c] = unit * (logs[c] - mean)


cdef inline void log_priors(
    const ClassRates* rates, double unit, double* out
) noexcept nogil:
    """Every class starts with half a row."""
    cdef ptrdiff_t c, n = rates.n_classes
    cdef double half = sum_of(rates.totals, n) / rates.n_rows / 2 if rates.n_rows else 1
    for c in range(n):
        out[c] = log(rates.totals[c] + half)
    to_scores(out, n, unit)


cdef inline void log_corrections(
    const ClassRates* rates, double recency, double span, double unit, double* out
) noexcept nogil:
    cdef ptrdiff_t c, n = rates.n_classes
    cdef double rate, luck, error, half = 0.5 / span
    cdef double total = sum_of(rates.totals, n), recent = sum_of(rates.observed, n)
    # One over the effective number of recent rows.
    cdef double variance = recency * recency / (2 * recency - 1) / span
    for c in range(n):
        # The recent rate rests on few rows of a rare class. Up to three standard
        # errors, its gap to the long-run rate is luck, unless features foretold it.
        rate = rates.observed[c] / recent
        error = 3 * sqrt((rate + variance) * variance)
        luck = min(max(rate - rates.totals[c] / total, -error), error)
        if rate > 0:
            rate -= luck * rates.missed[c] / rates.observed[c]
        out[c] = log((max(rate, 0) + half) / (rates.predicted[c] / recent + half))
    to_scores(out, n, unit)
