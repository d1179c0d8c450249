# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Rows of any layout and precision, handed one at a time to compiled code."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from skadanorm._adanorm.kernel.vectors cimport (
    CACHE_LINE, dot, line_aligned, prefetch, prefetch_far, standardise, widen
)

cdef enum:
    # Further into a row, the processor's own prefetcher has caught on.
    PREFETCHED_BYTES = 1024
    ROWS_AHEAD = 3
    # Multiply-adds between two looks for Ctrl-C: some hundredths of a second.
    WORK_BETWEEN_SIGNALS = 20_000_000
    WORK_OF_A_ROW = 100


cdef const char* address(array) except? NULL:
    """It holds for as long as the array, which must be C-ordered, is kept."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef const char* start = <const char*>buffer.buf
    PyBuffer_Release(&buffer)
    return start


cdef inline int64_t index_at(const char* at, ptrdiff_t size, int64_t i) noexcept nogil:
    return (<const int32_t*>at)[i] if size == 4 else (<const int64_t*>at)[i]


cdef inline void prefetch_span(const char* start, ptrdiff_t size) noexcept nogil:
    cdef ptrdiff_t line
    for line in range(min(size, PREFETCHED_BYTES) // CACHE_LINE + 2):
        prefetch(start + line * CACHE_LINE)


@cython.final
@cython.auto_pickle(False)
cdef class RowReader:
    """Validated features, with a class code and a weight for each row.

    `slots`, which are below `n_slots`, take the place of the indices of a sparse X.
    """

    def __cinit__(
        self,
        X,
        const int32_t[::1] codes,
        const double[::1] weights,
        slots=None,
        n_slots=0,
    ):
        self.codes, self.weights = codes, weights
        self.width = X.shape[1] if slots is None else n_slots
        self.value_bytes = X.dtype.itemsize
        self.is_sparse = hasattr(X, "indptr")
        if self.is_sparse:
            indices = X.indices if slots is None else slots
            self.owners = X.data, indices, X.indptr
            self.data = address(X.data)
            self.indices = address(indices)
            self.indptr = address(X.indptr)
            self.index_bytes = X.indices.itemsize
        else:
            self.owners = X
            self.data = address(X)
        self.upcoming = self.data
        # The second halves take a sparse row that gains columns. `places` is last.
        self.memory = <double*>PyMem_Malloc(
            2 * self.width * sizeof(double) + CACHE_LINE
        )
        self.values = line_aligned(self.memory)
        self.columns = <ptrdiff_t*>PyMem_Malloc(3 * self.width * sizeof(ptrdiff_t))
        if self.memory == NULL or self.columns == NULL:
            raise MemoryError()

    def __dealloc__(self):
        PyMem_Free(self.memory)
        PyMem_Free(self.columns)

    cdef set_scaling(self, scaling, bint expand):
        """Choose what `scale_row` does; with `expand` it makes sparse rows dense."""
        cdef ptrdiff_t j
        self.expands = expand
        self.standardises = scaling.scale is not None
        self.mean_square = scaling.lazy_square
        self.n_filled = 0
        if self.standardises:
            self.center, self.scale = scaling.center, scaling.scale
        if self.standardises and self.is_sparse and len(scaling.filled):
            self.filled, self.n_filled = scaling.filled, len(scaling.filled)
            self.places = self.columns + 2 * self.width
            memset(self.places, -1, self.width * sizeof(ptrdiff_t))
            for j in range(self.n_filled):
                self.places[self.filled[j]] = j

    cdef void look_ahead(self, const int64_t* rows, ptrdiff_t left) noexcept nogil:
        """Start to fetch what comes soon among the `left` rows still to be read."""
        if left <= 2 * ROWS_AHEAD:
            return
        cdef int64_t near = rows[ROWS_AHEAD], far = rows[2 * ROWS_AHEAD]
        cdef int64_t start = near * self.width, size = self.width
        prefetch(&self.codes[far])
        prefetch(&self.weights[far])
        if self.is_sparse:
            prefetch(self.indptr + far * self.index_bytes)
            start = index_at(self.indptr, self.index_bytes, near)
            size = index_at(self.indptr, self.index_bytes, near + 1) - start
            prefetch_span(
                self.indices + start * self.index_bytes, size * self.index_bytes
            )
        self.upcoming = self.data + start * self.value_bytes
        prefetch_span(self.upcoming, size * self.value_bytes)

    cdef void fetch_part(self, ptrdiff_t part, ptrdiff_t n_parts) noexcept nogil:
        """Start to fetch one of the equal parts of an upcoming dense row."""
        cdef ptrdiff_t size = self.width * self.value_bytes // n_parts
        prefetch_span(self.upcoming + part * size, size)

    cdef void fetch_cells(
        self, int64_t i, const double* table, ptrdiff_t stride
    ) noexcept nogil:
        """Start to fetch the cells of `table` for the columns of sparse row i."""
        cdef int64_t at
        cdef const double* cell
        for at in range(
            index_at(self.indptr, self.index_bytes, i),
            index_at(self.indptr, self.index_bytes, i + 1),
        ):
            cell = table + stride * index_at(self.indices, self.index_bytes, at)
            prefetch_far(cell)
            if stride * sizeof(double) > CACHE_LINE:  # the half that the update needs
                prefetch_far(cell + stride // 2)

    cdef void read_raw(self, int64_t i, Row* row) noexcept nogil:
        """Read row i in the caller's units. It is valid until the next read."""
        cdef int64_t j, start = i * self.width
        row.code, row.weight = self.codes[i], self.weights[i]
        row.columns, row.size = NULL, self.width
        if self.is_sparse:
            start = index_at(self.indptr, self.index_bytes, i)
            row.size = index_at(self.indptr, self.index_bytes, i + 1) - start
            row.columns = self.columns
            for j in range(row.size):
                self.columns[j] = index_at(self.indices, self.index_bytes, start + j)
        if self.value_bytes == sizeof(double):
            row.values = <const double*>self.data + start
        else:
            widen(self.values, <const float*>self.data + start, row.size)
            row.values = self.values

    cdef void scale_row(self, Row* row) noexcept nogil:
        """Centre and scale a raw row, and measure it. NaN counts as the centre."""
        cdef ptrdiff_t j
        cdef double* dense = self.values + self.width
        if self.expands and row.columns != NULL:
            memset(dense, 0, self.width * sizeof(double))
            for j in range(row.size):
                dense[row.columns[j]] = row.values[j]
            row.values, row.columns, row.size = dense, NULL, self.width
        row.dot_mean = 0
        if self.standardises and row.columns == NULL:
            standardise(
                self.values, row.values, &self.center[0], &self.scale[0], row.size
            )
            row.values = self.values
        elif self.standardises:
            row.dot_mean = self.scale_sparse_row(row)
        row.square = dot(row.values, row.values, row.size)
        if row.square != row.square and self.standardises:  # dense, with missing cells
            for j in range(row.size):
                self.values[j] = 0 if isnan(self.values[j]) else self.values[j]
            row.square = dot(row.values, row.values, row.size)
        if row.columns != NULL:
            row.square = max(row.square - 2 * row.dot_mean + self.mean_square, 0)

    cdef double scale_sparse_row(self, Row* row) noexcept nogil:
        """Put the filled columns first, centred; return the product with the mean."""
        cdef ptrdiff_t j, column, size = self.n_filled
        cdef double* values = self.values + self.width
        cdef ptrdiff_t* columns = self.columns + self.width
        cdef double value, center, scale, dot_mean = 0
        for j in range(size):
            columns[j] = column = self.filled[j]
            values[j] = -self.center[column] * self.scale[column]
        for j in range(row.size):
            column = row.columns[j]
            center, scale = self.center[column], self.scale[column]
            value = center if isnan(row.values[j]) else row.values[j]
            if self.n_filled and self.places[column] >= 0:
                values[self.places[column]] = (value - center) * scale
            else:
                columns[size], values[size] = column, value * scale
                dot_mean += values[size] * (center * scale)
                size += 1
        row.values, row.columns, row.size = values, columns, size
        return dot_mean

    cdef int spend(self, ptrdiff_t work) except -1 nogil:
        """Count work done, and now and then let Python handle Ctrl-C."""
        self.work += work + WORK_OF_A_ROW
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0
