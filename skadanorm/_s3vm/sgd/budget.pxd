from libc.stdint cimport int64_t

from skadanorm._s3vm.sgd.distances cimport RowTable

# The layers of a budget's coefficients; `state.SupportSet` explains them.
cdef enum:
    SUMS, LAGS, OWN_SUMS, OWN_LAGS, N_LAYERS


cdef inline double tie() noexcept nogil:
    # Scores and coefficients closer than this count as equal, so that rounding decides
    # nothing. The unit is one hinge update.
    return 1e-8


cdef class Budget:
    cdef RowTable table
    cdef double gamma
    cdef bint projects
    cdef Py_ssize_t limit, size, n_outputs, n_factored
    cdef int64_t clock
    cdef int64_t[::1] rows, slots, filled_at, line_rows, line_times
    cdef double[:, :, ::1] coef
    cdef double[:, ::1] factor, cache
    cdef double[::1] kernel, scratch, history

    cdef int fill_kernel(self, Py_ssize_t row) except -1 nogil
    cdef void add_scores(self, int layer, double scale, double* scores) noexcept nogil
    cdef Py_ssize_t find_duplicate(self) noexcept nogil
    cdef int add(
        self, Py_ssize_t row, const double* change, double sign, double elapsed
    ) except -1 nogil
    cdef int maintain(self, double elapsed) except -1 nogil
    cdef Py_ssize_t _weakest(self) noexcept nogil
    cdef void _evict(self, Py_ssize_t member) noexcept nogil
    cdef int _project(self, Py_ssize_t evicted) except -1 nogil
    cdef int _pass_on_history(self, Py_ssize_t evicted, double elapsed) except -1 nogil
    cdef int _extend_factor(self) except -1 nogil
    cdef void _shrink_factor(self, Py_ssize_t member) noexcept nogil
    cdef void _solve_lower(self, double* x) noexcept nogil
    cdef void _solve_upper(self, double* x) noexcept nogil
