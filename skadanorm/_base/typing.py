"""Type aliases that the whole package uses."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Validated features: a C-ordered array or a canonical CSR matrix, float32 or float64.
# SciPy ships no types for the latter.
Matrix: TypeAlias = Any
