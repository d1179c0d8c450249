"""What has gone wrong in each column of standardised rows: `Statistics.flaws`."""


cdef struct Moments:
    double weight, mean, deviations  # the last is the weighted sum of their squares


cdef struct Flaws:
    double missing  # the weight of the rows in which the cell was NaN
    double spoiled  # that of the rows which a wild cell made the model get wrong
    double is_muted  # 1 if the column is left out of `coef_` for that reason
    # The latest wild cells that came close together, and the last one's row and class.
    Moments run
    double last_row, last_code


cdef enum:
    # A value is wild beyond this many spreads, and a row beyond this many typical
    # norms. Even a lognormal column has only about one such value in a thousand.
    wild = 10
