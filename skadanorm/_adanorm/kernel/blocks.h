/* The gradient of a block of dense rows, in the widest instructions that run here.
 *
 * block_math.h is compiled once for each precision and instruction set. They add in
 * different orders, so their results differ by rounding, as those of BLAS do.
 */
#ifndef SKADANORM_BLOCKS_H
#define SKADANORM_BLOCKS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../../_base/vectors.h"

#define MOST_ROWS 32
#define MOST_LANES 8 /* rows and columns are padded with zeros to whole vectors */

/* Reading this many rows side by side keeps the processor's own prefetchers busy, and is
 * up to twice as fast as reading one after another. */
#define STREAMS MOST_LANES

/* The cache lines of the next block. Every inner loop asks for them at an even pace, so
 * that memory works while the processor does. Asked for at once, they would stall it. */
typedef struct {
    const char **lines;
    size_t at, pace; /* in 65,536ths of a line */
} Fetcher;

#define fetch_next(f) (prefetch_far((f).lines[(f).at >> 16]), (f).at += (f).pace)

/* The arrays of `void` are in the kernel's precision, and start at a cache line. */
typedef struct {
    ptrdiff_t k, width, padded; /* scores; columns; columns with the padding */
    ptrdiff_t size, value_bytes;
    int is_exponential;
    double clip;
    const double *center, *scale; /* a value enters as (x - center) * scale, unless NULL */
    /* Brings a typical norm to about 1, and so a gradient's square into single precision. */
    double unit;
    void *copies;           /* (MOST_ROWS, padded) */
    void *coef, *gradient;  /* (k, padded) */
    void *scores;           /* (k, MOST_ROWS), which the slopes replace */
    Fetcher fetcher;        /* with room for MOST_ROWS rows' lines, and two more each */

    const char *rows[MOST_ROWS], *upcoming[MOST_ROWS]; /* of this block, and of the next */
    double squares[MOST_ROWS], codes[MOST_ROWS], weights[MOST_ROWS];
    double gradient_square, gradient_dot_coef;
} Block;

typedef struct {
    /* Copy the `rows`, scaled and in the kernel's precision, and find their `squares`. */
    void (*load)(Block *, int will_step);
    /* Set `scores` to the rows' products with `coef`. */
    void (*multiply)(Block *);
    /* Turn those into weighted slopes, and return the weighted sum of the losses. */
    double (*differentiate)(Block *, const double *intercepts);
    /* From the slopes, find the gradient and each score's sum of them. */
    void (*find_gradient)(Block *, double *slope_sums);
    /* Add multiples of the gradient to V and U; set `coef` to soft(scale * V, threshold). */
    void (*update)(Block *, double *table, double to_v, double to_u, double scale,
                   double threshold);
} BlockKernel;

#define JOIN_(a, b, c) a##_##b##_##c
#define JOIN(a, b, c) JOIN_(a, b, c)
#define NAME(name) JOIN(name, VECTOR_BYTES, REAL_BYTES)

/* Plain numbers, for compilers without vector types. */
#define VECTOR_BYTES 0
#define REAL_BYTES 4
#include "block_math.h"
#define REAL_BYTES 8
#include "block_math.h"
#undef VECTOR_BYTES

#if defined(__GNUC__) /* SSE2 or NEON, which every 64-bit processor has */
#define VECTOR_BYTES 16
#define REAL_BYTES 4
#include "block_math.h"
#define REAL_BYTES 8
#include "block_math.h"
#undef VECTOR_BYTES
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define REAL_BYTES 4
#include "block_math.h"
#define REAL_BYTES 8
#include "block_math.h"
#undef VECTOR_BYTES
#endif

/* Return the best kernel whose vectors have at most `most_bytes`. */
static inline const BlockKernel *choose_kernel(int is_single, int most_bytes) {
#if defined(__GNUC__) && defined(__x86_64__)
    if (most_bytes >= 32 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return is_single ? &kernel_32_4 : &kernel_32_8;
#endif
#if defined(__GNUC__)
    if (most_bytes >= 16) return is_single ? &kernel_16_4 : &kernel_16_8;
#endif
    return is_single ? &kernel_0_4 : &kernel_0_8;
}

#endif
