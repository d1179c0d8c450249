/* Vectors of VECTOR_BYTES whose lanes have REAL_BYTES, with exp and log.
 *
 * block_math.h includes this once for each such pair, so NAME marks every definition.
 */
#undef LANES
#undef TARGET
#undef INLINE
#undef PRECISE

#define real NAME(real)
#define word NAME(word)
#define vector NAME(vector)
#define words NAME(words)
#define splat NAME(splat)
#define read_lanes NAME(read_lanes)
#define multiply_add NAME(multiply_add)
#define if_less NAME(if_less)
#define larger NAME(larger)
#define sum_lanes NAME(sum_lanes)
#define sum_four NAME(sum_four)
#define exp_lanes NAME(exp_lanes)
#define log1p_lanes NAME(log1p_lanes)

#if REAL_BYTES == 4
typedef float real;
typedef uint32_t word;
#define PRECISE(single, twice) (single)
#else
typedef double real;
typedef uint64_t word;
#define PRECISE(single, twice) (twice)
#endif

#if VECTOR_BYTES == 32
#define TARGET __attribute__((target("avx2,fma")))
#else
#define TARGET
#endif

#if VECTOR_BYTES
#define LANES (VECTOR_BYTES / REAL_BYTES)
#define INLINE static inline __attribute__((always_inline)) TARGET
typedef real vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef word words __attribute__((vector_size(VECTOR_BYTES)));
#else
#define LANES 1
#define INLINE static inline
typedef real vector;
typedef word words;
#endif

INLINE vector splat(double value) {
    vector zero = {0};
    return (real)value - zero; /* unlike an addition, this compiles to nothing */
}

INLINE vector read_lanes(const void *unaligned) {
    vector v;
    memcpy(&v, unaligned, sizeof v);
    return v;
}

INLINE vector multiply_add(vector a, vector b, vector c) {
#if VECTOR_BYTES == 32 && REAL_BYTES == 4
    return _mm256_fmadd_ps(a, b, c);
#elif VECTOR_BYTES == 32
    return _mm256_fmadd_pd(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE vector if_less(vector a, vector b, vector then, vector otherwise) {
#if VECTOR_BYTES
    words is_less = (words)(a < b);
    return (vector)((is_less & (words)then) | (~is_less & (words)otherwise));
#else
    return a < b ? then : otherwise;
#endif
}

INLINE vector larger(vector a, vector b) { return if_less(a, b, b, a); }

INLINE real sum_lanes(vector v) {
    real lanes[LANES];
    memcpy(lanes, &v, sizeof v);
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}

/* Write the sums of four vectors, which share the shuffles. */
INLINE void sum_four(real *out, vector a, vector b, vector c, vector d) {
#if VECTOR_BYTES == 32 && REAL_BYTES == 4
    __m256 ab = _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b);
    __m256 cd = _mm256_unpacklo_ps(c, d) + _mm256_unpackhi_ps(c, d);
    __m256 all = _mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xEE);
    _mm_storeu_ps(out, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
#elif VECTOR_BYTES == 32
    __m256d ab = _mm256_unpacklo_pd(a, b) + _mm256_unpackhi_pd(a, b);
    __m256d cd = _mm256_unpacklo_pd(c, d) + _mm256_unpackhi_pd(c, d);
    _mm256_storeu_pd(out, _mm256_permute2f128_pd(ab, cd, 0x21) + _mm256_blend_pd(ab, cd, 12));
#else
    out[0] = sum_lanes(a), out[1] = sum_lanes(b);
    out[2] = sum_lanes(c), out[3] = sum_lanes(d);
#endif
}

/* For x up to about 80. Zero where the square of a gradient would be subnormal, which
 * is very slow. */
INLINE vector exp_lanes(vector x) {
    static const double taylor[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
        1. / 362880, 1. / 3628800, 1. / 39916800,
    };
    /* Adding this rounds to an integer n, and leaves the exponent of 2^n in the last bits. */
    const vector rounder = splat(PRECISE(12582912. + 127, 6755399441055744. + 1023));
    vector power = multiply_add(x, splat(1.4426950408889634), rounder);
    vector r = multiply_add(power - rounder, splat(-0.6931471805599453), x);
    vector r2 = r * r, even = splat(taylor[PRECISE(6, 10)]), odd = splat(taylor[PRECISE(7, 11)]);
    words bits;
    for (int i = PRECISE(4, 8); i >= 0; i -= 2) { /* two chains, for half the latency */
        even = multiply_add(even, r2, splat(taylor[i]));
        odd = multiply_add(odd, r2, splat(taylor[i + 1]));
    }
    memcpy(&bits, &power, sizeof bits);
    bits <<= PRECISE(23, 52);
    memcpy(&power, &bits, sizeof bits);
    return if_less(x, splat(PRECISE(-30, -300)), splat(0), multiply_add(odd, r, even) * power);
}

/* For x >= 0. In double precision it is right to ten digits, which suits a loss curve. */
INLINE vector log1p_lanes(vector x) {
    /* 1 + x is 2^n (1 + f), with 1 + f between the roots of 1/2 and of 2. */
    const word root_half = PRECISE(0x3F3504F3u, 0x3FE6A09E667F3BCDull);
    const word rounder = PRECISE(0x4B000000u, 0x4330000000000000ull);
    vector f = x + splat(1), n, z, series = splat(0);
    words bits, exponent;
    memcpy(&bits, &f, sizeof bits);
    exponent = (bits - root_half) >> PRECISE(23, 52);
    bits -= exponent << PRECISE(23, 52);
    exponent |= rounder;
    memcpy(&f, &bits, sizeof bits);
    memcpy(&n, &exponent, sizeof bits);
    n -= splat(PRECISE(8388608., 4503599627370496.));
    f = if_less(n, splat(1), x, f - splat(1)); /* keeps the digits of a small x */
    z = f / (f + splat(2));
    for (int i = PRECISE(7, 11); i > 0; i -= 2) /* twice the inverse tanh of z */
        series = multiply_add(series, z * z, splat(2. / i));
    return multiply_add(n, splat(0.6931471805599453), series * z);
}
