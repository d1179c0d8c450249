/* The inner loops of both compiled solvers, written so that compilers vectorise them.
 *
 * Sums run in a fixed number of lanes, so the order of their additions does not depend
 * on the instruction set.
 */
#ifndef SKADANORM_VECTORS_H
#define SKADANORM_VECTORS_H

#include <stddef.h>
#include <stdlib.h> /* defines __GLIBC__, whose loader picks among the clones */

/* GCC only: Clang refuses clones that are marked as unused. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && \
    !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define VECTORISED \
    static __attribute__((target_clones("avx512f", "avx2", "default"), unused))
#else
#define VECTORISED static inline
#endif

#if defined(__GNUC__)
#define prefetch(address) __builtin_prefetch(address)
/* Into the second cache, which can wait for more lines at once than the first. */
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)
#else
#define prefetch(address) ((void)(address))
#define prefetch_far(address) ((void)(address))
#endif

#define CACHE_LINE 64
#define CHUNK 64 /* values between prefetches, which stop a loop from vectorising */

/* Sixteen independent sums hide the latency of an addition. As one array, GCC would
 * keep them in memory. */
VECTORISED double dot(const double *a, const double *b, ptrdiff_t n) {
    double even[8] = {0}, odd[8] = {0}, rest = 0;
    ptrdiff_t j = 0;
    for (; j + 16 <= n; j += 16) {
        for (int i = 0; i < 8; i++) even[i] += a[j + i] * b[j + i];
        for (int i = 0; i < 8; i++) odd[i] += a[j + 8 + i] * b[j + 8 + i];
    }
    for (; j < n; j++) rest += a[j] * b[j];
    for (int i = 0; i < 8; i++) even[i] += odd[i];
    for (int i = 0; i < 4; i++) even[i] += even[i + 4];
    return (even[0] + even[2]) + (even[1] + even[3]) + rest;
}

VECTORISED double squared_gap(const double *a, const double *b, ptrdiff_t n) {
    double lanes[8] = {0}, rest = 0;
    for (; n >= 8; n -= 8, a += 8, b += 8)
        for (int j = 0; j < 8; j++) lanes[j] += (a[j] - b[j]) * (a[j] - b[j]);
    for (ptrdiff_t j = 0; j < n; j++) rest += (a[j] - b[j]) * (a[j] - b[j]);
    for (int j = 0; j < 4; j++) lanes[j] += lanes[j + 4];
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + rest;
}

/* A Givens rotation of (x, carry), with the rotated x written to `to`. */
VECTORISED void rotate(double *__restrict to, const double *__restrict x,
                       double *__restrict carry, double cosine, double sine,
                       ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) {
        to[j] = cosine * x[j] + sine * carry[j];
        carry[j] = cosine * carry[j] - sine * x[j];
    }
}

VECTORISED void widen(double *__restrict out, const float *x, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) out[j] = x[j];
}

/* `out` may be `x`. */
VECTORISED void standardise(double *out, const double *x, const double *center,
                            const double *scale, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) out[j] = (x[j] - center[j]) * scale[j];
}

VECTORISED void add_scaled(double *__restrict out, double factor, const double *x,
                           ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) out[j] += factor * x[j];
}

static inline void add_twice(double *__restrict a, double *__restrict b, double to_a,
                             double to_b, const double *__restrict x, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) {
        a[j] += to_a * x[j];
        b[j] += to_b * x[j];
    }
}

/* Add multiples of x to the two vectors of n values that start at `pair`. Meanwhile
 * fetch n values of `size` bytes from `upcoming`: all at once they would stall. */
VECTORISED void add_to_pair(double *pair, double first, double second,
                            const double *x, ptrdiff_t n, const char *upcoming,
                            ptrdiff_t size) {
    ptrdiff_t j = 0;
    for (; size > 0 && j + CHUNK <= n; j += CHUNK) {
        for (ptrdiff_t at = 0; at < CHUNK * size; at += CACHE_LINE)
            prefetch(upcoming + j * size + at);
        add_twice(pair + j, pair + n + j, first, second, x + j, CHUNK);
    }
    add_twice(pair + j, pair + n + j, first, second, x + j, n - j);
}

/* Move a value towards zero, but not past it. */
static inline double soft(double value, double threshold) {
    double within = value > -threshold ? value : -threshold;
    return value - (within < threshold ? within : threshold);
}

/* Multiply x by a softened combination of the two vectors that start at `pair`. */
VECTORISED double soft_dot(const double *pair, double first, double second,
                           double threshold, const double *x, ptrdiff_t n) {
    double chunk[CHUNK], sum = 0;
    for (ptrdiff_t start = 0; start < n; start += CHUNK) {
        ptrdiff_t size = n - start < CHUNK ? n - start : CHUNK;
        const double *a = pair + start, *b = a + n;
        for (ptrdiff_t j = 0; j < size; j++)
            chunk[j] = soft(first * a[j] + second * b[j], threshold);
        sum += dot(chunk, x + start, size);
    }
    return sum;
}

/* In a sparse table, column j owns the 2 * k values that start at table[2 * k * j]. */

/* Multiply x by the first `size` of those values. */
VECTORISED void sparse_dots(double *__restrict out, const double *table, ptrdiff_t k,
                            ptrdiff_t size, const ptrdiff_t *columns, const double *x,
                            ptrdiff_t n) {
    ptrdiff_t j = 0;
    if (k == 1) {
        for (ptrdiff_t c = 0; c < size; c++) {
            double sum = 0;
            for (j = 0; j < n; j++) sum += x[j] * table[2 * columns[j] + c];
            out[c] = sum;
        }
        return;
    }
    for (ptrdiff_t c = 0; c < size; c++) out[c] = 0;
    for (; j + 4 <= n; j += 4) { /* fewer trips of the sums through memory */
        const double *a = table + 2 * k * columns[j];
        const double *b = table + 2 * k * columns[j + 1];
        const double *d = table + 2 * k * columns[j + 2];
        const double *e = table + 2 * k * columns[j + 3];
        for (ptrdiff_t c = 0; c < size; c++)
            out[c] += (x[j] * a[c] + x[j + 1] * b[c]) +
                      (x[j + 2] * d[c] + x[j + 3] * e[c]);
    }
    for (; j < n; j++)
        for (ptrdiff_t c = 0; c < size; c++)
            out[c] += x[j] * table[2 * k * columns[j] + c];
}

VECTORISED void sparse_soft_dots(double *__restrict out, const double *table,
                                 ptrdiff_t k, double first, double second,
                                 double threshold, const ptrdiff_t *columns,
                                 const double *x, ptrdiff_t n) {
    for (ptrdiff_t c = 0; c < k; c++) out[c] = 0;
    for (ptrdiff_t j = 0; j < n; j++) {
        const double *cell = table + 2 * k * columns[j];
        for (ptrdiff_t c = 0; c < k; c++)
            out[c] += x[j] * soft(first * cell[c] + second * cell[k + c], threshold);
    }
}

/* `factors` holds 2 * k values. */
VECTORISED void sparse_add(double *__restrict table, ptrdiff_t k,
                           const double *__restrict factors, const ptrdiff_t *columns,
                           const double *__restrict x, ptrdiff_t n) {
    if (k == 1) {
        for (ptrdiff_t j = 0; j < n; j++)
            for (int c = 0; c < 2; c++) table[2 * columns[j] + c] += x[j] * factors[c];
        return;
    }
    for (ptrdiff_t j = 0; j < n; j++) {
        double *cell = table + 2 * k * columns[j];
        for (ptrdiff_t c = 0; c < 2 * k; c++) cell[c] += x[j] * factors[c];
    }
}

#endif
