"""Two ways to hold changes to the table back, and make them together."""

from libc.string cimport memcpy, memset

from skadanorm._adanorm.kernel.reader cimport Row
from skadanorm._adanorm.kernel.vectors cimport QUEUE, add_scaled, add_queue, dot


# Dense rows whose steps have been taken, but not yet written.
cdef struct Queue:
    double* rows
    double* factors  # QUEUE for each half of each class
    ptrdiff_t size, k, width


cdef inline void flush_queue(Queue* queue, double* table) noexcept nogil:
    cdef ptrdiff_t half
    if queue.size == 0:
        return
    for half in range(2 * queue.k):
        add_queue(
            table + half * queue.width, queue.factors + half * QUEUE,
            queue.rows, queue.width,
        )
    memset(queue.factors, 0, QUEUE * 2 * queue.k * sizeof(double))
    queue.size = 0


cdef inline void enqueue(
    Queue* queue, double* table, const Row* row, const double* factors
) noexcept nogil:
    """`factors` has those of V for each class, then those of U."""
    cdef ptrdiff_t c, at = queue.size
    memcpy(queue.rows + at * row.size, row.values, row.size * sizeof(double))
    for c in range(queue.k):
        queue.factors[2 * c * QUEUE + at] = factors[c]
        queue.factors[(2 * c + 1) * QUEUE + at] = factors[queue.k + c]
    queue.size += 1
    if queue.size == QUEUE:
        flush_queue(queue, table)


cdef inline void multiply_queue(
    const Queue* queue, const Row* row, double* products
) noexcept nogil:
    """Add to the row's `products` with V what the queued rows owe to V."""
    cdef ptrdiff_t at, c
    cdef double overlap
    for at in range(queue.size):
        overlap = dot(queue.rows + at * row.size, row.values, row.size)
        for c in range(queue.k):
            products[c] += overlap * queue.factors[2 * c * QUEUE + at]


# The gradient of a mini-batch. For sparse rows, only the listed columns are nonzero.
cdef struct Gradient:
    double* values  # by class for dense rows, by column for sparse ones
    ptrdiff_t* columns
    char* is_listed
    ptrdiff_t size, k


cdef inline void gather_sparse(
    Gradient* gradient, const Row* row, const double* slopes
) noexcept nogil:
    cdef ptrdiff_t j, c, column
    for j in range(row.size):
        column = row.columns[j]
        if not gradient.is_listed[column]:
            gradient.is_listed[column] = True
            gradient.columns[gradient.size] = column
            gradient.size += 1
        for c in range(gradient.k):
            gradient.values[column * gradient.k + c] += slopes[c] * row.values[j]


cdef inline void flush_sparse(
    Gradient* gradient, double* table, double to_v, double to_u
) noexcept nogil:
    cdef ptrdiff_t j, column, k = gradient.k
    for j in range(gradient.size):
        column = gradient.columns[j]
        add_scaled(table + 2 * k * column, to_v, gradient.values + k * column, k)
        add_scaled(table + 2 * k * column + k, to_u, gradient.values + k * column, k)
        memset(gradient.values + k * column, 0, k * sizeof(double))
        gradient.is_listed[column] = False
    gradient.size = 0
