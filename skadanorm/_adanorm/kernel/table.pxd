from libc.stdint cimport int64_t


cdef class Table:
    cdef double* cells
    cdef ptrdiff_t k, width, class_stride, half_stride, column_stride
    cdef bint is_part, has_lazy_means
    cdef const double* column_centers
    cdef const double* column_scales
    cdef double largest_lazy_mean

    cdef double scale, fade, share, threshold, average_threshold
    cdef (double*) shift, average_shift, v_dot_mean, average_dot_mean  # k values each
    cdef double square_norm, absolute_norm

    cdef load(self, iterate, scaling)
    cdef store(self, iterate)
    cdef int fold(self) except -1 nogil
    cdef int measure(self, double kept_threshold) except -1 nogil
