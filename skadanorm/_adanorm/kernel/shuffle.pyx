# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""A random order. NumPy's would take as long as an epoch on narrow rows."""

from libc.stdint cimport int64_t, uint64_t

import numpy as np

from skadanorm._adanorm.kernel.losses cimport next_bits


def shuffled(const int64_t[::1] rows, uint64_t seed, uint64_t step):
    """Return the rows in an order that depends on the seed and the step alone."""
    result = np.empty(rows.shape[0], np.int64)
    cdef int64_t[::1] order = result
    cdef int64_t i, j
    cdef uint64_t state = ~((seed << 32) + step)  # not the stream of the noise
    with nogil:
        state = next_bits(&state)
        for i in range(rows.shape[0]):  # Fisher and Yates's, from the inside out
            j = <int64_t>(<int64_t>(next_bits(&state) >> 12) * 2.0**-52 * (i + 1))
            order[i] = order[j]
            order[j] = rows[i]
    return result
