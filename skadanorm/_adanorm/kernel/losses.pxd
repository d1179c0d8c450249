# cython: cdivision=True
"""What one row or one step needs besides the model: its loss, and its noise."""

from libc.math cimport M_PI, cos, exp, fabs, log, pow, sqrt
from libc.stdint cimport uint64_t

# Each loss takes the scores of a row, overwrites them with the derivative of the loss
# in each score, and returns the loss. One score stands for two classes.


cdef inline double exp_or_zero(double exponent) noexcept nogil:
    # Below this, squares of gradients would be subnormal, which is very slow.
    return exp(exponent) if exponent > -300 else 0


cdef inline double log_one_plus(double x) noexcept nogil:
    # Right to ten digits for x >= 0, which suits a loss curve; log1p is far slower.
    return log(1 + x) if x > 1e-5 else x - x * x / 2


cdef inline double log_loss(double* scores, ptrdiff_t k, int code) noexcept nogil:
    cdef ptrdiff_t c
    cdef double sign, margin, odds, top, own, others = 0
    if k == 1:
        sign = 2 * code - 1
        margin = sign * scores[0]
        odds = exp_or_zero(-fabs(margin))
        scores[0] = -sign * (odds if margin > 0 else 1) / (1 + odds)
        return log_one_plus(odds) + max(-margin, 0)
    top = scores[0]
    for c in range(1, k):
        top = max(top, scores[c])
    margin = scores[code] - top
    for c in range(k):
        scores[c] = exp_or_zero(scores[c] - top)
        if c != code:
            others += scores[c]
    # Not probability - 1, which would round to zero on well separated rows.
    own, scores[code] = scores[code], -others
    for c in range(k):
        scores[c] *= 1 / (own + others)
    return log_one_plus(others + (own - 1)) - margin


cdef inline double exponential_loss(
    double* scores, ptrdiff_t k, int code, double clip
) noexcept nogil:
    """Past `clip`, each exponential goes on along its tangent."""
    cdef ptrdiff_t c
    cdef double sign, exponent, slope, own, slopes = 0, loss = 0
    if k == 1:
        sign = 2 * code - 1
        exponent = -sign * scores[0]
        slope = exp_or_zero(min(exponent, clip))
        scores[0] = -sign * slope
        return slope * (1 + max(exponent - clip, 0))
    own = scores[code]
    for c in range(k):
        if c != code:
            exponent = scores[c] - own
            scores[c] = exp_or_zero(min(exponent, clip))
            slopes += scores[c]
            loss += scores[c] * (1 + max(exponent - clip, 0))
    scores[code] = -slopes
    return loss


cdef inline double damping(double square, double clipped, double wild) noexcept nogil:
    """Return the factor on the weight of a row, by `StepRule.damped_norms`."""
    if square <= clipped * clipped:
        return 1
    cdef double norm = sqrt(square)
    return clipped / norm * min(wild / norm, 1)


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    # SplitMix64.
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    return ((next_bits(state) >> 12) + 0.5) / 4503599627370496.0  # inside (0, 1)


cdef inline void draw_from_ball(
    double* out, ptrdiff_t size, double radius, uint64_t seed, uint64_t step
) noexcept nogil:
    """Draw uniformly from a ball. The draw depends on the seed and the step alone."""
    cdef uint64_t state = (seed << 32) + step
    cdef ptrdiff_t j
    cdef double square = 0
    state = next_bits(&state)
    for j in range(size):
        out[j] = sqrt(-2 * log(next_uniform(&state)))
        out[j] *= cos(2 * M_PI * next_uniform(&state))
        square += out[j] * out[j]
    radius *= pow(next_uniform(&state), 1.0 / size) / sqrt(square)
    for j in range(size):
        out[j] *= radius
