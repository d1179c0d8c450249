# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Rows of any layout and precision, handed one at a time to compiled code."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from skadanorm._adanorm.vectors cimport (
    CACHE_LINE, dot, line_aligned, prefetch, standardise, widen
)

cdef enum:
    # Further into a row, the processor's own prefetcher has caught on.
    PREFETCHED_BYTES = 1024
    ROWS_AHEAD = 3
    # Multiply-adds between two looks for Ctrl-C: some hundredths of a second.
    WORK_BETWEEN_SIGNALS = 20_000_000
    WORK_OF_A_ROW = 100


cdef const char* address(array) except? NULL:
    cdef const unsigned char[::1] raw = array.ravel().view("B")
    return <const char*>&raw[0] if raw.shape[0] else NULL


cdef inline int64_t index_at(const char* at, ptrdiff_t size, int64_t i) noexcept nogil:
    return (<const int32_t*>at)[i] if size == 4 else (<const int64_t*>at)[i]


cdef inline void prefetch_span(const char* start, ptrdiff_t size) noexcept nogil:
    cdef ptrdiff_t line
    for line in range(min(size, PREFETCHED_BYTES) // CACHE_LINE + 2):
        prefetch(start + line * CACHE_LINE)


@cython.final
@cython.auto_pickle(False)
cdef class Reader:
    """Validated features, with a class code and a weight for each row."""

    def __cinit__(self, X, const int32_t[::1] codes, const double[::1] weights):
        self.codes, self.weights = codes, weights
        self.width = X.shape[1]
        self.value_bytes = X.dtype.itemsize
        self.is_sparse = hasattr(X, "indptr")
        if self.is_sparse:
            self.owners = X.data, X.indices, X.indptr
            self.data = address(X.data)
            self.indices = address(X.indices)
            self.indptr = address(X.indptr)
            self.index_bytes = X.indices.itemsize
        else:
            self.owners = X
            self.data = address(X)
        self.upcoming = self.data
        # The second half takes a sparse row that is expanded.
        self.memory = <double*>PyMem_Malloc(
            2 * self.width * sizeof(double) + CACHE_LINE
        )
        self.values = line_aligned(self.memory)
        self.columns = <ptrdiff_t*>PyMem_Malloc(self.width * sizeof(ptrdiff_t))
        if self.memory == NULL or self.columns == NULL:
            raise MemoryError()

    def __dealloc__(self):
        PyMem_Free(self.memory)
        PyMem_Free(self.columns)

    cdef set_frame(self, frame, bint expand):
        """Choose what `to_frame` does; with `expand` it makes sparse rows dense."""
        self.expands = expand
        self.standardises = frame.scale is not None
        self.mean_square = frame.mean_square
        if self.standardises:
            self.center, self.scale = frame.center, frame.scale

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
        for at in range(
            index_at(self.indptr, self.index_bytes, i),
            index_at(self.indptr, self.index_bytes, i + 1),
        ):
            prefetch(table + stride * index_at(self.indices, self.index_bytes, at))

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

    cdef void to_frame(self, Row* row) noexcept nogil:
        """Express a raw row in the frame, and measure it."""
        cdef ptrdiff_t j, column
        cdef double* dense = self.values + self.width
        cdef double dot_mean = 0
        if self.expands and row.columns != NULL:
            memset(dense, 0, self.width * sizeof(double))
            for j in range(row.size):
                dense[row.columns[j]] = row.values[j]
            row.values, row.columns, row.size = dense, NULL, self.width
        if self.standardises:
            if row.columns == NULL:
                standardise(
                    self.values, row.values, &self.center[0], &self.scale[0], row.size
                )
            else:
                for j in range(row.size):
                    column = row.columns[j]
                    self.values[j] = row.values[j] * self.scale[column]
                    dot_mean += (
                        self.values[j] * self.scale[column] * self.center[column]
                    )
            row.values = self.values
        row.dot_mean = dot_mean
        row.square = dot(row.values, row.values, row.size)
        if row.columns != NULL:
            row.square = max(row.square - 2 * dot_mean + self.mean_square, 0)

    cdef int spend(self, ptrdiff_t work) except -1 nogil:
        """Count work done, and now and then let Python handle Ctrl-C."""
        self.work += work + WORK_OF_A_ROW
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0


cdef inline void tally_columns(const Row* row, double* moments) noexcept nogil:
    """Welford's update over the nonzero values, so both layouts give the same bits."""
    cdef ptrdiff_t j
    cdef double deviation
    cdef double* column  # weight, mean, sum of squared deviations
    for j in range(row.size):
        if row.values[j] != 0:
            column = moments + 3 * (j if row.columns == NULL else row.columns[j])
            deviation = row.values[j] - column[1]
            column[0] += row.weight
            column[1] += deviation * (row.weight / column[0])
            column[2] += row.weight * deviation * (row.values[j] - column[1])


def tally_rows(Reader reader, const int64_t[::1] rows, tally, frame, double limit):
    """Add rows to `tally`, up to the first whose square in the frame exceeds `limit`.

    Return the number of rows added, and whether the last of them was such a row.
    """
    cdef double[::1] class_totals = tally.class_totals
    cdef double[:, ::1] moments
    cdef bint by_column = tally.moments is not None, exceeded = False
    cdef double square_total = tally.square_total, unit = tally.weight_unit
    cdef ptrdiff_t done = 0
    cdef Row row
    if by_column:
        moments = tally.moments
    reader.set_frame(frame, frame.is_far_from_origin)
    with nogil:
        while done < rows.shape[0] and not exceeded:
            reader.look_ahead(&rows[done], rows.shape[0] - done)
            reader.read_raw(rows[done], &row)
            row.weight /= unit
            class_totals[row.code] += row.weight
            if by_column and row.weight > 0:
                tally_columns(&row, &moments[0, 0])
            reader.to_frame(&row)
            if not by_column:
                square_total += row.weight * row.square
            exceeded = row.square > limit
            reader.spend(4 * row.size)
            done += 1
    tally.square_total = square_total
    tally.n_rows += done
    return done, exceeded
