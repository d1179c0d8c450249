# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""`numpy.interp` for every column at once, several times quicker on unsorted cells."""

from cython cimport floating


def interpolate_columns(
    floating[:, ::1] cells, const double[:, ::1] inputs, const double[:, ::1] outputs
):
    """Map column j in place, linearly between its knots and constant beyond them.

    Row j of `inputs` holds those knots in order. A NaN stays.
    """
    cdef Py_ssize_t row, j, n_knots = inputs.shape[1]
    with nogil:
        for row in range(cells.shape[0]):
            for j in range(cells.shape[1]):
                cells[row, j] = <floating>interpolate(
                    cells[row, j], &inputs[j, 0], &outputs[j, 0], n_knots
                )


cdef inline double interpolate(
    double x, const double *inputs, const double *outputs, Py_ssize_t n_knots
) noexcept nogil:
    cdef Py_ssize_t at = 0, left = n_knots, half
    cdef double slope
    while left > 1:  # with no branch on the data, which could not be predicted
        half = left // 2
        at += half * (inputs[at + half] <= x)
        left -= half
    if x <= inputs[at] or at == n_knots - 1:
        return outputs[at]
    slope = (outputs[at + 1] - outputs[at]) / (inputs[at + 1] - inputs[at])
    return slope * (x - inputs[at]) + outputs[at]
