# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The columns that a model has seen, and its rows of values for some of them."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from skadanorm._adanorm.kernel.buffers cimport address, read_int64
from skadanorm._adanorm.kernel.vectors cimport CACHE_LINE, prefetch

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    AHEAD = 16  # look-ups or rows between a prefetch and its use
    CACHED_BITS = 14  # a hash table up to this size needs no prefetch
    MOST_RESERVED = 4096  # beyond this, most nonzeros of a batch repeat a column


@cython.final
@cython.auto_pickle(False)
cdef class ColumnIndex:
    """Gives columns the slots 0, 1, ... in the order in which they are added.

    `more` is the number of nonzeros that are about to be added.
    """

    cdef int64_t* keys  # the column in each slot
    cdef uint32_t* buckets  # a hash table of slot + 1, at most half full
    cdef ptrdiff_t size
    cdef int bits

    def __cinit__(self, columns=None, ptrdiff_t more=0):
        cdef ptrdiff_t size = 0 if columns is None else len(columns)
        self.reserve(size + 1 + min(more, MOST_RESERVED))
        if size:
            self.add(columns)

    def __dealloc__(self):
        PyMem_Free(self.keys)
        PyMem_Free(self.buckets)

    def __len__(self):
        return self.size

    @property
    def columns(self):
        """The column in each slot."""
        columns = np.empty(self.size, np.int64)
        cdef void* target = address(columns, sizeof(int64_t), PyBUF_WRITABLE)
        memcpy(target, self.keys, self.size * sizeof(int64_t))
        return columns

    def columns_in(self, const int64_t[::1] slots):
        cdef int64_t[::1] columns = np.empty(slots.shape[0], np.int64)
        for i in range(slots.shape[0]):
            columns[i] = self.keys[slots[i]]
        return np.asarray(columns)

    def add(self, columns):
        """Return the slot of each column; one that has none gets the next."""
        return self.slots_of(columns, True)

    def find(self, columns):
        """Return the slot of each column, or -1."""
        return self.slots_of(columns, False)

    cdef slots_of(self, columns, bint adds):
        columns = np.ascontiguousarray(columns)
        slots = np.empty_like(columns)
        cdef ptrdiff_t n = len(columns), size = columns.itemsize
        cdef void* source = address(columns, size, PyBUF_SIMPLE)
        cdef void* target = address(slots, size, PyBUF_WRITABLE)
        if size == 4:
            look_up(self, <int32_t*>source, <int32_t*>target, n, adds)
        else:
            look_up(self, <int64_t*>source, <int64_t*>target, n, adds)
        return slots

    cdef inline uint64_t home(self, int64_t column) noexcept:
        return (<uint64_t>column * 0x9E3779B97F4A7C15ULL) >> (64 - self.bits)

    cdef inline uint32_t* bucket(self, int64_t column) noexcept:
        """Return the bucket that holds the column, or the empty one that would."""
        cdef uint64_t at = self.home(column), mask = (<uint64_t>1 << self.bits) - 1
        while self.buckets[at] and self.keys[self.buckets[at] - 1] != column:
            at = (at + 1) & mask
        return self.buckets + at

    cdef int reserve(self, int64_t size) except -1:
        cdef int bits = max(self.bits, 4)
        cdef ptrdiff_t slot
        while (<int64_t>1 << bits) < 2 * size:
            bits += 1
        if bits == self.bits:
            return 0
        cdef void* keys = NULL
        if bits <= 32:
            keys = PyMem_Realloc(self.keys, sizeof(int64_t) << (bits - 1))
        if keys == NULL:
            raise MemoryError()
        self.keys = <int64_t*>keys
        cdef void* buckets = PyMem_Calloc(<size_t>1 << bits, sizeof(uint32_t))
        if buckets == NULL:
            raise MemoryError()
        PyMem_Free(self.buckets)
        self.buckets, self.bits = <uint32_t*>buckets, bits
        for slot in range(self.size):
            self.bucket(self.keys[slot])[0] = slot + 1
        return 0


cdef int look_up(
    ColumnIndex index, index_t* columns, index_t* slots, ptrdiff_t n, bint adds
) except -1:
    cdef ptrdiff_t i
    cdef uint32_t* bucket
    for i in range(n):
        if i + AHEAD < n and index.bits > CACHED_BITS:
            prefetch(index.buckets + index.home(columns[i + AHEAD]))
            prefetch(index.keys + index.buckets[index.home(columns[i + AHEAD // 2])])
        bucket = index.bucket(columns[i])
        if adds and bucket[0] == 0:
            index.keys[index.size] = columns[i]
            index.size += 1
            bucket[0] = index.size
        slots[i] = <int64_t>bucket[0] - 1
        if 2 * index.size == <int64_t>1 << index.bits:
            index.reserve(index.size + 1)
    return 0


cdef int copy_rows(whole, at_slots, part, bint writes_whole) except -1:
    """`part` is C-ordered; `whole` is too, or is a table laid out by class."""
    cdef const int64_t* slots = read_int64(at_slots)
    cdef ptrdiff_t i, at, line, n = len(at_slots)
    if not whole.flags.c_contiguous:
        if writes_whole:
            whole[at_slots] = part
        else:
            part[:n] = whole[at_slots]
            part[:n][at_slots < 0] = 0
        return 0
    cdef int access = PyBUF_WRITABLE if writes_whole else PyBUF_SIMPLE
    cdef ptrdiff_t size = whole.nbytes // len(whole)
    cdef char* rows = <char*>address(whole, sizeof(double), access)
    cdef char* row = <char*>address(part, sizeof(double), PyBUF_WRITABLE)
    for i in range(n):
        at = max(slots[min(i + AHEAD, n - 1)], 0) * size
        for line in range((size + CACHE_LINE - 1) // CACHE_LINE):
            prefetch(rows + at + line * CACHE_LINE)
        if writes_whole:
            memcpy(rows + slots[i] * size, row, size)
        elif slots[i] >= 0:
            memcpy(row, rows + slots[i] * size, size)
        else:
            memset(row, 0, size)
        row += size
    return 0


def gather(list arrays, slots, ptrdiff_t spare=0):
    """Return these rows of each array, zeros for a slot of -1, and `spare` zeros."""
    allocate, n_rows = np.zeros if spare else np.empty, len(slots) + spare
    parts = [allocate((n_rows,) + array.shape[1:]) for array in arrays]
    for array, part in zip(arrays, parts):
        copy_rows(array, slots, part, False)
    return parts


def commit(
    list wholes,
    list parts,
    slots,
    ColumnIndex index,
    new_columns,
    dict target,
    dict updates,
):
    """Undo `gather`, add the new columns to the index, and update the dict.

    Python handles no signal in here, so Ctrl-C finds all of this done or none.
    """
    if len(new_columns):
        index.reserve(index.size + len(new_columns) + 1)
        index.add(new_columns)
    for whole, part in zip(wholes, parts):
        copy_rows(whole, slots, part, True)
    target.update(updates)
