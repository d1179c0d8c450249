from libc.stdint cimport int64_t

from skadanorm._adanorm.kernel.reader cimport RowReader


cdef extern from "blocks.h" nogil:
    enum: MOST_ROWS

    ctypedef struct Fetcher:
        const char** lines

    ctypedef struct Block:
        ptrdiff_t k, width, padded, size, value_bytes
        bint is_exponential
        double clip, unit
        const double* center
        const double* scale
        (void*) copies, coef, gradient, scores
        Fetcher fetcher
        const char* rows[MOST_ROWS]
        const char* upcoming[MOST_ROWS]
        double squares[MOST_ROWS]
        double codes[MOST_ROWS]
        double weights[MOST_ROWS]
        double gradient_square, gradient_dot_coef

    ctypedef struct BlockKernel:
        void (*load)(Block*, bint) noexcept nogil
        void (*multiply)(Block*) noexcept nogil
        double (*differentiate)(Block*, const double*) noexcept nogil
        void (*find_gradient)(Block*, double*) noexcept nogil
        void (*update)(Block*, double*, double, double, double, double) noexcept nogil

    const BlockKernel* choose_kernel(bint is_single, int most_bytes)


cdef class BlockReader:
    cdef RowReader reader
    cdef Block block
    cdef const BlockKernel* kernel
    cdef bint is_single
    cdef object owners
    cdef double* expanded  # sparse rows, made dense
    cdef const double[::1] class_factors
    cdef double largest_factor, per_weight_unit, clipped_norm, wild_norm
    cdef double weight  # of the last block that was differentiated

    cdef double differentiate(self, const double* intercepts) noexcept nogil
    cdef void load(
        self, const int64_t* rows, ptrdiff_t left, ptrdiff_t size, bint is_step
    ) noexcept nogil
    cdef void expand(self, int64_t i, ptrdiff_t place) noexcept nogil
    cdef void read_gradient(self, ptrdiff_t c, double factor, double* out) noexcept nogil
