from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t


cdef struct Row:
    const double* values
    const ptrdiff_t* columns  # NULL when the row is dense
    ptrdiff_t size
    int32_t code
    double weight
    # A sparse row stands for `values - mean`, with the `lazy_mean` of each column.
    double square  # of the centred row
    double dot_mean  # of `values`


cdef class RowReader:
    cdef bint is_sparse
    cdef ptrdiff_t n_rows, width, value_bytes, index_bytes
    cdef object owners, scaling_owners  # of the values that the pointers lead to
    cdef const char* data
    cdef const char* indices
    cdef const char* indptr
    cdef const int32_t* codes
    cdef const double* weights
    cdef double* memory
    cdef double* values
    cdef ptrdiff_t* columns
    cdef const char* upcoming  # the values of a row that is soon to be read
    cdef ptrdiff_t work

    cdef const double* center
    cdef const double* scale
    cdef bint standardises, expands
    cdef double mean_square
    # The columns that are centred in every row, and where a row has each; or -1.
    cdef const int64_t* filled
    cdef ptrdiff_t* places
    cdef ptrdiff_t n_filled

    cdef set_scaling(self, scaling, bint expand)
    cdef void look_ahead(self, const int64_t* rows, ptrdiff_t left) noexcept nogil
    cdef void fetch_cells(
        self, int64_t i, const double* table, ptrdiff_t stride
    ) noexcept nogil
    cdef void read_raw(self, int64_t i, Row* row) noexcept nogil
    cdef void scale_row(self, Row* row) noexcept nogil
    cdef double scale_sparse_row(self, Row* row) noexcept nogil
    cdef int spend(self, ptrdiff_t work) except -1 nogil


cdef inline double lazy_mean(double center, double scale, double most) noexcept nogil:
    """Return the part of a column's scaled centre that sparse rows do not subtract."""
    return center * scale if fabs(center * scale) <= most else 0
