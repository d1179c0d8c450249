"""The ways in which a Python object says that it is missing."""

from typing import Any

import numpy as np

from skadanorm._base.typing import Array


def is_na(value: Any) -> bool:
    """Recognise pandas.NA, without importing pandas, by its answer to a comparison."""
    return not isinstance(value, bool | np.bool_) and (value == value) is value


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas.NA."""
    return value is None or is_na(value) or bool(value != value)


def find_missing(column: Array) -> Array:
    """Return a flag for each missing cell of a column of any type."""
    if column.dtype != object:
        return column != column
    return np.fromiter(map(is_missing, column), bool, len(column))
