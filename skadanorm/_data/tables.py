"""A table's columns as arrays, whether NumPy, pandas, polars or Arrow holds them."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skadanorm._base.typing import Array

MOST_NAMED = 5  # columns in one message
NUMBERS = "biufc"  # NumPy's kinds of them


def is_arrow(X: Any) -> bool:
    """Whether this is Arrow's Table or RecordBatch."""
    return hasattr(type(X), "column_names") and hasattr(X, "__arrow_c_stream__")


def as_table(X: Any) -> Any:
    """Return a RecordBatch as a Table, which scikit-learn and narwhals know."""
    return nw.from_arrow(X, backend="pyarrow").to_native() if is_arrow(X) else X


def mixed_columns(X: Any) -> list[Array]:
    """Return the columns of a table, or none if its types say that all are numbers."""
    if nw.dependencies.is_into_dataframe(X):
        # pandas tells its own types many times faster than narwhals translates them.
        kinds = (getattr(each, "kind", "O") for each in getattr(X, "dtypes", [None]))
        if all(kind in NUMBERS for kind in kinds):
            return []
        frame = nw.from_native(X)
        is_plain = all(dtype.is_numeric() for dtype in frame.schema.dtypes())
        return [] if is_plain else list(map(_as_array, frame.iter_columns()))
    if not isinstance(X, list | tuple | np.ndarray):
        return []
    array = np.asarray(X)
    if array.ndim != 2 or array.dtype.kind in NUMBERS:
        return []
    if array.dtype.kind == "m" and not isinstance(X, np.ndarray):
        # NumPy makes durations of the integers beside them.
        array = np.array([list(row) for row in X], object)
    return list(array.T)


def _as_array(column: nw.Series[Any]) -> Array:
    """Return a frame's column, with dates of any time zone as the instants in UTC."""
    if column.dtype == nw.Categorical:
        # Arrow's own conversion gives a null the value of some category.
        return np.fromiter(column.to_list(), object)
    if str(getattr(native := column.to_native(), "dtype", "")).startswith("period"):
        return native.dt.start_time.to_numpy()  # spares an object for each cell
    return column.to_numpy()


def name_columns(X: Any, positions: Iterable[int]) -> str:
    """Return words such as "column 'age'" or "columns 0, 3", for a message."""
    is_frame = nw.dependencies.is_into_dataframe(X := as_table(X))
    names = nw.from_native(X).columns if is_frame else []
    words = [repr(names[i]) if names else str(i) for i in positions]
    listed = ", ".join(words[:MOST_NAMED])
    if len(words) > MOST_NAMED:
        listed += f" and {len(words) - MOST_NAMED} more"
    return f"column{'s' * (len(words) > 1)} {listed}"
