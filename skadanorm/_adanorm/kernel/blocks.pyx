# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Rows, handed a block at a time to the vector instructions of blocks.h."""

cimport cython
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

import numpy as np

from skadanorm._adanorm.kernel.buffers cimport read_doubles
from skadanorm._adanorm.kernel.losses cimport damping
from skadanorm._adanorm.kernel.reader cimport Row, RowReader
from skadanorm._adanorm.kernel.vectors cimport CACHE_LINE, line_aligned, prefetch

# Lowering this selects the kernels that other processors and compilers get.
widest_vector = 32

BLOCK_ROWS = MOST_ROWS


def has_vectors():
    """Whether blocks run in vector instructions. Otherwise single rows are faster."""
    return choose_kernel(True, widest_vector) != choose_kernel(True, 0)


@cython.final
@cython.auto_pickle(False)
cdef class BlockReader:
    """The room in which a block of scaled rows gets its k scores, in X's precision."""

    def __cinit__(self, RowReader reader, ptrdiff_t k, scaling, rule):
        cdef Block* block = &self.block
        cdef int i, exponent
        self.reader, self.is_single = reader, reader.value_bytes == sizeof(float)
        self.kernel = choose_kernel(self.is_single, widest_vector)
        block.k, block.width, block.value_bytes = k, reader.width, reader.value_bytes
        frexp(scaling.row_norm, &exponent)
        block.unit = ldexp(1, 1 - exponent)  # a power of two rounds nothing
        block.center = read_doubles(scaling.center)
        block.scale = read_doubles(scaling.scale)
        block.is_exponential = rule.loss == "exponential"
        block.clip = rule.exponent_clip
        self.largest_factor = scaling.class_factors.max()
        self.class_factors = scaling.class_factors / self.largest_factor
        self.per_weight_unit = 1 / scaling.weight_unit
        self.clipped_norm, self.wild_norm = rule.damped_norms(scaling.row_norm)

        cdef ptrdiff_t row_bytes = (reader.width * reader.value_bytes + 31) // 32 * 32
        block.padded = row_bytes // reader.value_bytes
        cdef ptrdiff_t n_bytes = (MOST_ROWS + 2 * k) * row_bytes
        n_bytes += k * MOST_ROWS * reader.value_bytes + CACHE_LINE
        cdef double[::1] memory = np.zeros(n_bytes // sizeof(double))
        cdef double[:, ::1] expanded = None
        block.copies = line_aligned(&memory[0])
        block.coef = <char*>block.copies + MOST_ROWS * row_bytes
        block.gradient = <char*>block.coef + k * row_bytes
        block.scores = <char*>block.gradient + k * row_bytes
        if reader.is_sparse:
            expanded = np.zeros((MOST_ROWS, reader.width))
            self.expanded, block.value_bytes = &expanded[0, 0], sizeof(double)
        cdef size_t[::1] lines = np.empty(
            MOST_ROWS * (block.width * block.value_bytes // CACHE_LINE + 3), np.uintp
        )
        block.fetcher.lines = <const char**>&lines[0]
        self.owners = memory, lines, expanded, scaling.center, scaling.scale
        for i in range(MOST_ROWS):
            block.upcoming[i] = reader.data

    cdef double differentiate(self, const double* intercepts) noexcept nogil:
        """Return the summed loss of the loaded rows, and leave their slopes.

        The slopes lack `largest_factor`, which might not fit single precision.
        """
        cdef Block* block = &self.block
        cdef ptrdiff_t i
        cdef double weight, total = 0
        self.kernel.multiply(block)
        for i in range(block.size):
            weight = block.weights[i] * self.per_weight_unit
            total += weight
            weight *= self.class_factors[<ptrdiff_t>block.codes[i]]
            block.weights[i] = weight * damping(
                block.squares[i], self.clipped_norm, self.wild_norm
            )
        self.weight = total
        return self.kernel.differentiate(block, intercepts) * self.largest_factor

    cdef void load(
        self, const int64_t* rows, ptrdiff_t left, ptrdiff_t size, bint is_step
    ) noexcept nogil:
        """Read the next `size` of the `left` rows, and start to fetch those after."""
        cdef Block* block = &self.block
        cdef const char* data = self.reader.data
        cdef const int32_t* codes = self.reader.codes
        cdef const double* weights = self.reader.weights
        cdef ptrdiff_t i, row_bytes = block.width * self.reader.value_bytes
        cdef int64_t upcoming
        block.size = size
        for i in range(size):
            upcoming = rows[min(i + size, left - 1)]
            prefetch(codes + upcoming)
            prefetch(weights + upcoming)
            block.codes[i], block.weights[i] = codes[rows[i]], weights[rows[i]]
            if self.expanded == NULL:
                block.rows[i] = data + rows[i] * row_bytes
                block.upcoming[i] = data + upcoming * row_bytes
            else:
                self.reader.look_ahead(rows + i, left - i)
                self.expand(rows[i], i)
        self.kernel.load(block, is_step)

    cdef void expand(self, int64_t i, ptrdiff_t place) noexcept nogil:
        cdef Row row
        cdef ptrdiff_t j
        cdef double* dense = self.expanded + place * self.block.width
        self.reader.read_raw(i, &row)
        memset(dense, 0, self.block.width * sizeof(double))
        for j in range(row.size):
            dense[row.columns[j]] = row.values[j]
        self.block.rows[place] = self.block.upcoming[place] = <const char*>dense

    cdef void read_gradient(self, ptrdiff_t c, double factor, double* out) noexcept nogil:
        cdef ptrdiff_t j, at = c * self.block.padded
        for j in range(self.block.width):
            if self.is_single:
                out[j] = factor * (<float*>self.block.gradient)[at + j]
            else:
                out[j] = factor * (<double*>self.block.gradient)[at + j]


def mean_loss(RowReader reader, const int64_t[::1] rows, model, scaling, rule):
    """Return the loss of a model of the scaled rows, as the steps weigh them."""
    cdef double[:, ::1] table = np.tile(model[0], 2).copy()  # V, and room for U
    cdef const double[::1] intercept = model[1]
    cdef ptrdiff_t k = table.shape[0], n = rows.shape[0], start = 0
    cdef double loss = 0, weight = 0
    cdef BlockReader blocks = BlockReader(reader, k, scaling, rule)
    blocks.kernel.update(&blocks.block, &table[0, 0], 0, 0, 1, 0)
    with nogil:
        while start < n:
            blocks.load(&rows[start], n - start, min(MOST_ROWS, n - start), False)
            loss += blocks.differentiate(&intercept[0])
            weight += blocks.weight
            reader.spend(k * reader.width * blocks.block.size)
            start += blocks.block.size
    return loss / weight
