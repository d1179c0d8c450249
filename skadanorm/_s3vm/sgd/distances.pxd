from libc.stdint cimport int64_t


cdef class RowTable:
    cdef readonly Py_ssize_t n_rows
    cdef Py_ssize_t width, origin, work
    cdef bint is_sparse
    cdef const double[::1] values
    cdef const int64_t[::1] columns, starts
    cdef double[::1] origin_values
    cdef double origin_norm

    cdef int spend(self, Py_ssize_t work) except -1 nogil
    cdef void set_origin(self, Py_ssize_t row) noexcept nogil
    cdef double distance_to(self, Py_ssize_t row) noexcept nogil
    cdef double _merged_distance_to(self, Py_ssize_t row) noexcept nogil
