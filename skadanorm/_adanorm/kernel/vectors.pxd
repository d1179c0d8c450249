# cython: cdivision=True
cdef extern from "../../_base/vectors.h" nogil:
    enum: CACHE_LINE
    void prefetch(const void* address)
    void prefetch_far(const void* address)
    double dot(const double* a, const double* b, ptrdiff_t n)
    void widen(double* out, const float* x, ptrdiff_t n)
    void standardise(
        double* out,
        const double* x,
        const double* center,
        const double* scale,
        ptrdiff_t n,
    )
    void add_scaled(double* out, double factor, const double* x, ptrdiff_t n)
    void add_to_pair(
        double* pair,
        double first,
        double second,
        const double* x,
        ptrdiff_t n,
        const char* upcoming,
        ptrdiff_t size,
    )
    void sparse_dots(
        double* out,
        const double* table,
        ptrdiff_t k,
        ptrdiff_t size,
        const ptrdiff_t* columns,
        const double* x,
        ptrdiff_t n,
    )
    double soft(double value, double threshold)
    double soft_dot(
        const double* pair,
        double first,
        double second,
        double threshold,
        const double* x,
        ptrdiff_t n,
    )
    void sparse_soft_dots(
        double* out,
        const double* table,
        ptrdiff_t k,
        double first,
        double second,
        double threshold,
        const ptrdiff_t* columns,
        const double* x,
        ptrdiff_t n,
    )
    void sparse_add(
        double* table,
        ptrdiff_t k,
        const double* factors,
        const ptrdiff_t* columns,
        const double* x,
        ptrdiff_t n,
    )


cdef inline double* line_aligned(double* memory) noexcept nogil:
    """Skip up to a cache line: a vector that straddles two costs double."""
    return <double*>((<size_t>memory + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE)
