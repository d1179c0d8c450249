"""A table's columns, whether NumPy, pandas, polars or Arrow holds them.

None of those libraries is imported: a table cannot be of one that is not loaded.
"""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from skadanorm._base.typing import Array

MOST_NAMED = 5  # columns in one message


def irregular_columns(X: Any) -> dict[int, Array]:
    """Return by position the columns whose type is not one of numbers.

    Dates with a time zone come as the same instants in UTC, or as objects.
    """
    if _is(X, "pandas", "DataFrame"):
        kinds = [dtype.kind for dtype in X.dtypes]
        found = [i for i, kind in enumerate(kinds) if kind not in "biufc"]
        return {i: _from_pandas(X.iloc[:, i]) for i in found}
    if _is(X, "polars", "DataFrame"):
        found = [i for i, dtype in enumerate(X.dtypes) if not dtype.is_numeric()]
        return {i: X.to_series(i).to_numpy() for i in found}
    if _is(X, "pyarrow", "Table"):
        columns = enumerate(map(np.asarray, X.columns))
        return {i: cells for i, cells in columns if cells.dtype.kind not in "biuf"}
    if isinstance(X, list | tuple) or _kind(X) in "mMOSU":
        array = _as_array(X)
        if array.ndim == 2 and array.dtype.kind not in "biufc":
            return dict(enumerate(array.T))
    return {}


def with_columns(X: Any, columns: Mapping[int, Array]) -> Any:
    """Return a copy of X in which these columns take the place of its own."""
    if not columns:
        return X
    if _is(X, "pandas", "DataFrame"):
        X = X.copy(deep=False)
        for position, cells in columns.items():
            X.isetitem(position, cells)
    elif _is(X, "polars", "DataFrame"):
        series = sys.modules["polars"].Series
        X = X.with_columns(series(X.columns[i], cells) for i, cells in columns.items())
    elif _is(X, "pyarrow", "Table"):
        for position, cells in columns.items():
            X = X.set_column(position, X.column_names[position], [cells])
    else:
        own = enumerate(_as_array(X).T)
        X = np.column_stack([columns.get(i, cells) for i, cells in own])
    return X


def name_columns(X: Any, positions: Iterable[int]) -> str:
    """Return words such as "column 'age'" or "columns 0, 3", for a message."""
    names = getattr(X, "column_names" if _is(X, "pyarrow", "Table") else "columns", ())
    names = list(names)
    words = [repr(names[i]) if names else str(i) for i in positions]
    listed = ", ".join(words[:MOST_NAMED])
    if len(words) > MOST_NAMED:
        listed += f" and {len(words) - MOST_NAMED} more"
    return f"column{'s' * (len(words) > 1)} {listed}"


def _is(X: Any, library: str, name: str) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), name, ()))


def _kind(X: Any) -> str:
    return getattr(getattr(X, "dtype", None), "kind", "f")


def _as_array(X: Any) -> Array:
    array = np.asarray(X)
    if isinstance(X, list | tuple) and array.ndim == 2 and array.dtype.kind == "m":
        # NumPy makes durations of the integers beside them.
        return np.array([list(row) for row in X], object)
    return array


def _from_pandas(column: Any) -> Array:
    """Spare the usual columns of dates a Python object for each cell."""
    if _is(column.dtype, "pandas", "DatetimeTZDtype"):
        column = column.dt.tz_convert(None)
    elif _is(column.dtype, "pandas", "PeriodDtype"):
        column = column.dt.start_time
    return np.asarray(column)
