/* Loops over vectors. Sums run in eight fixed lanes, so that they vectorise without
   changing the order of additions: every processor gets the same bits. */

#include <stddef.h>
#include <stdlib.h> /* defines __GLIBC__, whose loader picks among the clones */

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define VECTOR_LOOP static __attribute__((unused, target_clones("avx2", "default")))
#else
#define VECTOR_LOOP static inline
#endif

static inline double sum_of_lanes(const double *s) {
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

VECTOR_LOOP double dot(const double *a, const double *b, ptrdiff_t n) {
    double lanes[8] = {0}, rest = 0;
    for (; n >= 8; n -= 8, a += 8, b += 8)
        for (int j = 0; j < 8; j++) lanes[j] += a[j] * b[j];
    for (ptrdiff_t j = 0; j < n; j++) rest += a[j] * b[j];
    return sum_of_lanes(lanes) + rest;
}

VECTOR_LOOP double squared_gap(const double *a, const double *b, ptrdiff_t n) {
    double lanes[8] = {0}, rest = 0;
    for (; n >= 8; n -= 8, a += 8, b += 8)
        for (int j = 0; j < 8; j++) lanes[j] += (a[j] - b[j]) * (a[j] - b[j]);
    for (ptrdiff_t j = 0; j < n; j++) rest += (a[j] - b[j]) * (a[j] - b[j]);
    return sum_of_lanes(lanes) + rest;
}

VECTOR_LOOP void add_scaled(double *__restrict to, double scale,
                            const double *__restrict x, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) to[j] += scale * x[j];
}

/* A Givens rotation of (x, carry), with the rotated x written to `to`. */
VECTOR_LOOP void rotate(double *__restrict to, const double *__restrict x,
                        double *__restrict carry, double cosine, double sine,
                        ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) {
        to[j] = cosine * x[j] + sine * carry[j];
        carry[j] = cosine * carry[j] - sine * x[j];
    }
}
