# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""`numpy.interp` for every column at once, several times quicker on unsorted cells.

Column j's knots are `inputs[starts[j]:starts[j + 1]]`, in order. Its cells are mapped in
place, linearly between the knots and constantly beyond them. A NaN goes to 0, and so
does any cell of a column without knots.
"""

from cython cimport floating
from libc.stdint cimport int64_t


def interpolate_rows(
    floating[:, ::1] cells,
    const int64_t[::1] starts,
    const double[::1] inputs,
    const double[::1] outputs,
):
    """Map dense rows."""
    cdef Py_ssize_t row, j
    with nogil:
        for row in range(cells.shape[0]):
            for j in range(cells.shape[1]):
                cells[row, j] = <floating>interpolate(
                    cells[row, j], starts[j], starts[j + 1], inputs, outputs
                )


def interpolate_entries(
    floating[::1] cells,
    const int64_t[::1] columns,
    const int64_t[::1] starts,
    const double[::1] inputs,
    const double[::1] outputs,
):
    """Map single cells, which belong to these columns."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(cells.shape[0]):
            cells[i] = <floating>interpolate(
                cells[i], starts[columns[i]], starts[columns[i] + 1], inputs, outputs
            )


cdef inline double interpolate(
    double x,
    int64_t at,
    int64_t stop,
    const double[::1] inputs,
    const double[::1] outputs,
) noexcept nogil:
    cdef int64_t left = stop - at, half
    cdef double slope
    if left == 0 or x != x:
        return 0
    while left > 1:  # with no branch on the data, which could not be predicted
        half = left // 2
        at += half * (inputs[at + half] <= x)
        left -= half
    if x <= inputs[at] or at == stop - 1:
        return outputs[at]
    slope = (outputs[at + 1] - outputs[at]) / (inputs[at + 1] - inputs[at])
    return slope * (x - inputs[at]) + outputs[at]
