# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Rows of any layout and precision, handed one at a time to compiled code."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from skadanorm._adanorm.kernel.buffers cimport (
    address, read_doubles, read_int32, read_int64
)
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


cdef inline int64_t index_at(const char* at, ptrdiff_t size, int64_t i) noexcept nogil:
    return (<const int32_t*>at)[i] if size == 4 else (<const int64_t*>at)[i]


cdef inline void read_indices(
    ptrdiff_t* out, const char* at, ptrdiff_t size, int64_t start, ptrdiff_t count
) noexcept nogil:
    """On its own, this loop vectorises: it cannot overwrite its arguments."""
    cdef ptrdiff_t j
    for j in range(count):
        out[j] = index_at(at, size, start + j)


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

    def __cinit__(self, X, codes, weights, slots=None, n_slots=0):
        self.codes, self.weights = read_int32(codes), read_doubles(weights)
        self.n_rows, self.width = X.shape
        self.width = self.width if slots is None else n_slots
        self.is_sparse = hasattr(X, "indptr")
        values, indices, indptr = X, None, None
        if self.is_sparse:
            values, indptr = X.data, X.indptr
            indices = X.indices if slots is None else slots
            self.index_bytes = indptr.itemsize
        self.owners = values, indices, indptr, codes, weights
        self.value_bytes = values.itemsize
        self.data = <const char*>address(values, self.value_bytes, PyBUF_SIMPLE)
        self.indices = <const char*>address(indices, self.index_bytes, PyBUF_SIMPLE)
        self.indptr = <const char*>address(indptr, self.index_bytes, PyBUF_SIMPLE)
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
        self.scaling_owners = center, scale, filled = (
            scaling.center, scaling.scale, scaling.filled
        )
        self.center, self.scale = read_doubles(center), read_doubles(scale)
        self.standardises = scale is not None
        self.mean_square = scaling.lazy_square
        self.n_filled = 0
        if self.standardises and self.is_sparse and len(filled):
            self.filled, self.n_filled = read_int64(filled), len(filled)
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
        cdef int64_t start = i * self.width
        row.code, row.weight = self.codes[i], self.weights[i]
        row.columns, row.size = NULL, self.width
        if self.is_sparse:
            start = index_at(self.indptr, self.index_bytes, i)
            row.size = index_at(self.indptr, self.index_bytes, i + 1) - start
            row.columns = self.columns
            read_indices(self.columns, self.indices, self.index_bytes, start, row.size)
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
            standardise(self.values, row.values, self.center, self.scale, row.size)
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
