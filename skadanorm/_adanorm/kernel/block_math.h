/* The functions of a BlockKernel, for one precision and one size of vectors.
 *
 * The two products work on tiles of up to three scores by four vectors, which just fill
 * sixteen registers. The losses have a row in each lane.
 */
#include "lanes.h"

#define TILE 3
#define ROW_VECTORS (MOST_ROWS / LANES)

/* The rows of the block, with those of zero weight that fill its last vector. */
INLINE ptrdiff_t NAME(padded_size)(const Block *b) {
    return (b->size + MOST_LANES - 1) / MOST_LANES * MOST_LANES;
}

/* Return the squared norm of the copy. */
INLINE double NAME(copy_row)(real *to, const real *x, ptrdiff_t n, Fetcher *f) {
    vector even = splat(0), odd = splat(0), a, b;
    real rest = 0;
    ptrdiff_t j = 0;
    for (; j + 2 * LANES <= n; j += 2 * LANES) {
        fetch_next(*f);
        *(vector *)(to + j) = a = read_lanes(x + j);
        *(vector *)(to + j + LANES) = b = read_lanes(x + j + LANES);
        even = multiply_add(a, a, even), odd = multiply_add(b, b, odd);
    }
    fetch_next(*f);
    if (j + LANES <= n) {
        *(vector *)(to + j) = a = read_lanes(x + j);
        even = multiply_add(a, a, even);
        j += LANES;
    }
    for (; j < n; j++) to[j] = x[j], rest += to[j] * to[j];
    return sum_lanes(even + odd) + rest;
}

/* A missing cell counts as the centre. */
INLINE real NAME(or_zero)(double value) { return (real)(value == value ? value : 0); }

/* In double precision, in which values far from zero keep their digits. */
INLINE void NAME(convert_row)(const Block *b, real *__restrict to, const char *source) {
    const double *center = b->center, *scale = b->scale;
    const double *x = (const double *)source;
    const float *singles = (const float *)source;
    ptrdiff_t j, n = b->width;
    if (center == NULL) /* a sparse row, which was expanded to doubles */
        for (j = 0; j < n; j++) to[j] = (real)x[j];
    else if (b->value_bytes == 4)
        for (j = 0; j < n; j++) to[j] = NAME(or_zero)((singles[j] - center[j]) * scale[j]);
    else
        for (j = 0; j < n; j++) to[j] = NAME(or_zero)((x[j] - center[j]) * scale[j]);
}

/* List the next block's lines, and spread them over so many turns of inner loops. */
INLINE Fetcher NAME(plan_fetches)(const Block *b, ptrdiff_t turns) {
    const ptrdiff_t size = NAME(padded_size)(b), last = b->width * b->value_bytes - 1;
    const char **line = b->fetcher.lines;
    Fetcher f = {line, 0, 0};
    for (ptrdiff_t i = 0; i < size; i += STREAMS)
        for (ptrdiff_t at = 0; at < last + CACHE_LINE; at += CACHE_LINE)
            for (int j = 0; j < STREAMS; j++) *line++ = b->upcoming[i + j] + (at < last ? at : last);
    f.pace = ((size_t)(line - f.lines) << 16) / turns;
    return f;
}

static TARGET void NAME(load)(Block *b, int will_step) {
    const ptrdiff_t size = b->size, width = b->width, padded = b->padded;
    const ptrdiff_t n = padded / LANES, n_tiles = (b->k + TILE - 1) / TILE;
    const int is_plain = b->center == NULL && b->value_bytes == REAL_BYTES;
    const ptrdiff_t to_score = n_tiles * NAME(padded_size)(b) / 4 * n;
    ptrdiff_t i, j, turns = to_score + will_step * n_tiles * size * ((n + 3) / 4);
    turns += size * (is_plain ? width / (2 * LANES) + 1 : n);
    Fetcher f = NAME(plan_fetches)(b, turns);
    for (i = 0; i < size; i++) {
        real *copy = (real *)b->copies + i * padded;
        if (is_plain) {
            b->squares[i] = NAME(copy_row)(copy, (const real *)b->rows[i], width, &f);
        } else {
            const vector *x = (const vector *)copy;
            vector sum = splat(0);
            NAME(convert_row)(b, copy, b->rows[i]);
            for (j = 0; j < n; j++) fetch_next(f), sum = multiply_add(x[j], x[j], sum);
            b->squares[i] = sum_lanes(sum);
        }
    }
    b->fetcher = f;
    for (; i < NAME(padded_size)(b); i++) {
        memset((real *)b->copies + i * padded, 0, padded * REAL_BYTES);
        b->codes[i] = b->weights[i] = 0;
    }
}

/* Four rows times `tile` rows of coefficients, each n vectors long. */
INLINE void NAME(score_tile)(real *scores, const vector *x, const vector *coef, ptrdiff_t n,
                             Fetcher *f, const int tile) {
    vector sums[TILE][4];
    int c, i;
    for (c = 0; c < tile; c++)
        for (i = 0; i < 4; i++) sums[c][i] = splat(0);
    for (ptrdiff_t j = 0; j < n; fetch_next(*f), j++)
        for (i = 0; i < 4; i++)
            for (c = 0; c < tile; c++)
                sums[c][i] = multiply_add(x[i * n + j], coef[c * n + j], sums[c][i]);
    for (c = 0; c < tile; c++)
        sum_four(scores + c * MOST_ROWS, sums[c][0], sums[c][1], sums[c][2], sums[c][3]);
}

/* Tiles of one score are slow, so four are split evenly. */
INLINE int NAME(next_tile)(ptrdiff_t left) { return left == 4 ? 2 : left < TILE ? (int)left : TILE; }

static TARGET void NAME(multiply)(Block *b) {
    const ptrdiff_t k = b->k, n = b->padded / LANES, size = NAME(padded_size)(b);
    Fetcher f = b->fetcher;
    for (ptrdiff_t c = 0, tile; c < k; c += tile) {
        const vector *coef = (const vector *)b->coef + c * n;
        tile = NAME(next_tile)(k - c);
        for (ptrdiff_t i = 0; i < size; i += 4) {
            real *scores = (real *)b->scores + c * MOST_ROWS + i;
            const vector *x = (const vector *)b->copies + i * n;
            if (tile == 3) NAME(score_tile)(scores, x, coef, n, &f, 3);
            else if (tile == 2) NAME(score_tile)(scores, x, coef, n, &f, 2);
            else NAME(score_tile)(scores, x, coef, n, &f, 1);
        }
    }
    b->fetcher = f;
}

/* The losses are those of losses.pxd. Each turns the scores of a vector of rows, which
 * are ROW_VECTORS apart, into weighted slopes, and returns the rows' losses. */

INLINE vector NAME(binary_loss)(const Block *b, vector *score, vector code, vector weight) {
    const vector zero = splat(0), one = splat(1), clip = splat(b->clip);
    vector sign = one - code - code, exponent = sign * *score, odds;
    if (b->is_exponential) {
        odds = exp_lanes(if_less(exponent, clip, exponent, clip));
        *score = sign * weight * odds;
        return odds * (one + larger(exponent - clip, zero));
    }
    odds = exp_lanes(-larger(exponent, -exponent));
    *score = sign * weight * if_less(exponent, zero, odds, one) / (one + odds);
    return log1p_lanes(odds) + larger(exponent, zero);
}

INLINE vector NAME(if_own)(vector code, ptrdiff_t c, vector then, vector otherwise) {
    vector gap = code - splat((double)c);
    return if_less(gap * gap, splat(0.5), then, otherwise);
}

INLINE vector NAME(multiclass_loss)(const Block *b, vector *scores, vector code, vector weight) {
    const vector zero = splat(0), one = splat(1), clip = splat(b->clip);
    const ptrdiff_t k = b->k;
    vector top = scores[0], own = zero, others = zero, loss = zero, term, *s;
    ptrdiff_t c;
    for (c = 0, s = scores; c < k; c++, s += ROW_VECTORS)
        top = larger(top, *s), own = NAME(if_own)(code, c, *s, own);
    if (b->is_exponential) {
        for (c = 0, s = scores; c < k; c++, s += ROW_VECTORS) {
            vector exponent = *s - own;
            term = exp_lanes(if_less(exponent, clip, exponent, clip));
            others += *s = NAME(if_own)(code, c, zero, term);
            loss += *s * (one + larger(exponent - clip, zero));
        }
    } else {
        for (c = 0, s = scores; c < k; c++, s += ROW_VECTORS)
            others += *s = NAME(if_own)(code, c, zero, exp_lanes(*s - top));
        term = exp_lanes(own - top);
        loss = log1p_lanes(larger(others + (term - one), zero)) + (top - own);
        weight /= others + term;
    }
    /* Not probability - 1, which would round to zero on well separated rows. */
    for (c = 0, s = scores; c < k; c++, s += ROW_VECTORS)
        *s = weight * NAME(if_own)(code, c, -others, *s);
    return loss;
}

/* `tile` rows of slopes times `wide` vectors of each row, from the first on. */
INLINE void NAME(gradient_tile)(const Block *b, vector *gradient, const real *slopes,
                                ptrdiff_t first, Fetcher *f, const int tile, const int wide) {
    const ptrdiff_t n = b->padded / LANES, size = b->size;
    vector sums[TILE][4];
    int c, j;
    for (c = 0; c < tile; c++)
        for (j = 0; j < wide; j++) sums[c][j] = splat(0);
    for (ptrdiff_t i = 0; i < size; fetch_next(*f), i++)
        for (j = 0; j < wide; j++) {
            const vector x = ((const vector *)b->copies)[i * n + first + j];
            for (c = 0; c < tile; c++)
                sums[c][j] = multiply_add(x, splat(slopes[c * MOST_ROWS + i]), sums[c][j]);
        }
    for (c = 0; c < tile; c++)
        for (j = 0; j < wide; j++) gradient[c * n + j] = sums[c][j];
}

/* The gradient of every score, for `wide` vectors of columns from the j-th on. */
INLINE void NAME(gradient_strip)(const Block *b, ptrdiff_t j, Fetcher *f, const int wide) {
    const ptrdiff_t k = b->k, n = b->padded / LANES;
    for (ptrdiff_t c = 0, tile; c < k; c += tile) {
        vector *gradient = (vector *)b->gradient + c * n + j;
        const real *slopes = (const real *)b->scores + c * MOST_ROWS;
        tile = NAME(next_tile)(k - c);
        if (tile == 3) NAME(gradient_tile)(b, gradient, slopes, j, f, 3, wide);
        else if (tile == 2) NAME(gradient_tile)(b, gradient, slopes, j, f, 2, wide);
        else NAME(gradient_tile)(b, gradient, slopes, j, f, 1, wide);
    }
}

static TARGET void NAME(find_gradient)(Block *b, double *slope_sums) {
    const ptrdiff_t n = b->padded / LANES, all = b->k * n;
    const vector *gradient = (const vector *)b->gradient, *coef = (const vector *)b->coef;
    const vector unit = splat(b->unit);
    vector square = splat(0), product = splat(0);
    Fetcher f = b->fetcher;
    ptrdiff_t j = 0;
    for (; j + 4 <= n; j += 4) NAME(gradient_strip)(b, j, &f, 4);
    if (n - j == 3) NAME(gradient_strip)(b, j, &f, 3);
    if (n - j == 2) NAME(gradient_strip)(b, j, &f, 2);
    if (n - j == 1) NAME(gradient_strip)(b, j, &f, 1);
    for (j = 0; j < all; j++) {
        square = multiply_add(gradient[j] * unit, gradient[j] * unit, square);
        product = multiply_add(gradient[j], coef[j], product);
    }
    b->gradient_square = sum_lanes(square) / b->unit / b->unit;
    b->gradient_dot_coef = sum_lanes(product);
    for (ptrdiff_t c = 0; c < b->k; c++) {
        const vector *slopes = (const vector *)b->scores + c * ROW_VECTORS;
        vector sum = splat(0);
        for (j = 0; j * LANES < b->size; j++) sum += slopes[j];
        slope_sums[c] = sum_lanes(sum);
    }
}

static TARGET double NAME(differentiate)(Block *b, const double *intercepts) {
    const ptrdiff_t k = b->k, size = NAME(padded_size)(b), n = size / LANES;
    vector *scores = (vector *)b->scores, loss = splat(0);
    real codes[MOST_ROWS], weights[MOST_ROWS];
    ptrdiff_t c, i;
    for (i = 0; i < size; i++) codes[i] = (real)b->codes[i], weights[i] = (real)b->weights[i];
    for (c = 0; c < k; c++)
        for (i = 0; i < n; i++) scores[c * ROW_VECTORS + i] += splat(intercepts[c]);
    for (i = 0; i < n; i++) {
        vector code = read_lanes(codes + i * LANES), weight = read_lanes(weights + i * LANES);
        loss += weight * (k == 1 ? NAME(binary_loss)(b, scores + i, code, weight)
                                 : NAME(multiclass_loss)(b, scores + i, code, weight));
    }
    return sum_lanes(loss);
}

INLINE void NAME(update_score)(double *__restrict v, double *__restrict u, real *__restrict coef,
                               const real *__restrict gradient, ptrdiff_t n, double to_v,
                               double to_u, double scale, double threshold) {
    for (ptrdiff_t j = 0; j < n; j++) {
        v[j] += to_v * gradient[j];
        u[j] += to_u * gradient[j];
        coef[j] = (real)(threshold > 0 ? soft(scale * v[j], threshold) : scale * v[j]);
    }
}

static TARGET void NAME(update)(Block *b, double *table, double to_v, double to_u, double scale,
                                double threshold) {
    const ptrdiff_t k = b->k, n = b->width, padded = b->padded;
    for (ptrdiff_t c = 0; c < k; c++) {
        double *v = table + 2 * c * n;
        real *coef = (real *)b->coef + c * padded;
        const real *gradient = (const real *)b->gradient + c * padded;
        if (threshold > 0) NAME(update_score)(v, v + n, coef, gradient, n, to_v, to_u, scale, threshold);
        else NAME(update_score)(v, v + n, coef, gradient, n, to_v, to_u, scale, 0);
    }
}

static const BlockKernel NAME(kernel) = {
    NAME(load), NAME(multiply), NAME(differentiate), NAME(find_gradient), NAME(update),
};

/* The code that follows this file has its own uses for these names. */
#undef real
#undef word
#undef vector
#undef words
#undef REAL_BYTES
