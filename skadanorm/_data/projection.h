/* A dense row's product with a direction, and its squared norm, from one read of it.
 *
 * The sums run in eight lanes, so their order does not depend on the instruction set.
 */
#include "../_base/vectors.h"

#define DEFINE_PROJECTION(name, real)                                                    \
    VECTORISED double name(const real *x, const double *direction, ptrdiff_t n,          \
                           double *square) {                                             \
        double sums[8] = {0}, squares[8] = {0}, total = 0, rest = 0;                     \
        ptrdiff_t j = 0;                                                                 \
        for (; j + 8 <= n; j += 8) {                                                     \
            prefetch((const char *)(x + j) + 16 * CACHE_LINE);                           \
            for (int i = 0; i < 8; i++) sums[i] += x[j + i] * direction[j + i];          \
            for (int i = 0; i < 8; i++) squares[i] += (double)x[j + i] * x[j + i];       \
        }                                                                                \
        for (; j < n; j++) total += x[j] * direction[j], rest += (double)x[j] * x[j];    \
        for (int i = 0; i < 8; i++) total += sums[i], rest += squares[i];                \
        *square = rest;                                                                  \
        return total;                                                                    \
    }

DEFINE_PROJECTION(project_singles, float)
DEFINE_PROJECTION(project_doubles, double)
