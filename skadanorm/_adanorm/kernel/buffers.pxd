"""The values of C-ordered arrays, whose addresses hold for as long as they are kept.

Typed memoryviews would do, but a dozen of them cost far more than the step of one row.
"""

from cpython.buffer cimport (
    PyBUF_FORMAT, PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
)
from libc.stdint cimport int32_t, int64_t


cdef extern from "Python.h":
    bint PY_LITTLE_ENDIAN


cdef inline bint holds_doubles(const Py_buffer* buffer) noexcept:
    cdef const char* code = buffer.format
    cdef char native = c"<" if PY_LITTLE_ENDIAN else c">"
    return code[code[0] == c"=" or code[0] == native] == c"d"


cdef inline void* address(array, ptrdiff_t size, int flags) except? NULL:
    """Return NULL for None. With PyBUF_FORMAT the values must be native doubles."""
    cdef Py_buffer buffer
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &buffer, flags)
    cdef void* start = buffer.buf
    cdef bint fits = buffer.itemsize == size and (
        buffer.format == NULL or holds_doubles(&buffer)
    )
    PyBuffer_Release(&buffer)
    if not fits:
        raise ValueError(f"Compiled code cannot read this array of {array.dtype}.")
    return start


cdef inline const double* read_doubles(array) except? NULL:
    return <const double*>address(array, sizeof(double), PyBUF_FORMAT)


cdef inline double* change_doubles(array) except? NULL:
    return <double*>address(array, sizeof(double), PyBUF_FORMAT | PyBUF_WRITABLE)


cdef inline const int32_t* read_int32(array) except? NULL:
    return <const int32_t*>address(array, sizeof(int32_t), PyBUF_SIMPLE)


cdef inline const int64_t* read_int64(array) except? NULL:
    return <const int64_t*>address(array, sizeof(int64_t), PyBUF_SIMPLE)
