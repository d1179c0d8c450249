"""Dates and durations as seconds, so that they mean one thing in any unit or zone.

A date counts from 1970 in UTC, and one without a zone is taken to be in UTC. An
estimator that was fitted on such columns lists them in `_time_columns`, by position. In
one that an earlier release stored, `_time_columns` is None: see `in_stored_units`.
"""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeAlias
from warnings import warn

import numpy as np
from sklearn.utils import check_array

from skadanorm._base.typing import Array
from skadanorm._data.missing import find_missing
from skadanorm._data.tables import name_columns

Kinds: TypeAlias = dict[int, str]  # "dates" or "durations", for the columns of either

_SECOND = np.timedelta64(1, "s")


def time_kinds(columns: list[Array]) -> Kinds:
    """Return the kind of each of these columns that holds dates or durations."""
    return {i: kind for i, kind in enumerate(map(_kind, columns)) if kind}


def in_seconds(X: Any, position: int, cells: Array, kind: str) -> Array:
    """Return a column of X as float64, with NaN where a cell is missing."""
    if cells.dtype == object:
        present = ~find_missing(cells)
        if {_kind_of_type(each) for each in set(map(type, cells[present]))} != {kind}:
            raise ValueError(
                f"X mixes {kind} with other values in {name_columns(X, [position])}. "
                "Give the column one type, for example with pandas.to_datetime."
            )
        times = np.full(len(cells), "NaT", "M8[us]" if kind == "dates" else "m8[us]")
        times[present] = [_without_zone(cell) for cell in cells[present]]
        cells = times
    if kind == "dates":
        cells = cells - np.datetime64(0, "s")
    elif np.datetime_data(cells.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(
            f"The durations in {name_columns(X, [position])} of X are {cells.dtype}, "
            "which has no fixed length. Convert them to days or seconds."
        )
    # The whole seconds go apart, so that every unit rounds to the same float.
    with np.errstate(invalid="ignore"):  # NaT stays in the rest, and gives NaN
        whole, rest = np.divmod(cells, _SECOND)
    return whole + rest / _SECOND


def record_kinds(estimator: Any, kinds: Kinds) -> None:
    """Note which columns hold dates or durations, as training starts afresh."""
    vars(estimator).pop("_time_columns", None)
    if kinds:
        estimator._time_columns = kinds


def check_kinds(estimator: Any, X: Any, kinds: Kinds, values: Any) -> None:
    """Refuse numbers where training had dates, and the like: their unit is unknown."""
    fitted = vars(estimator).get("_time_columns", {})
    if fitted is None or "n_features_in_" not in vars(estimator):
        return
    for position in sorted(fitted.keys() | kinds.keys()):
        then, now = (each.get(position, "numbers") for each in (fitted, kinds))
        # A column that is all missing, as in one row, often has no telling type.
        if then != now and not (
            isinstance(values, np.ndarray) and np.isnan(values[:, position]).all()
        ):
            raise ValueError(
                f"X holds {now} in {name_columns(X, [position])}, where the model was "
                f"fitted on {then}. Pass {then} there, or fit again."
            )


def in_stored_units(X: Any, columns: list[Array], kinds: Kinds) -> Array:
    """Cast X straight to floats, as for the training of a model of format 1 or 2."""
    problem = (
        "This model was stored by skadanorm 0.2 or earlier, so it reads the dates or "
        f"durations of {name_columns(X, kinds)} in whichever unit X holds them"
    )
    if not any(find_missing(columns[i]).any() for i in kinds):
        with suppress(TypeError):
            X = check_array(X, dtype=np.float64, ensure_all_finite=False)
            warn(f"{problem}. Keep the unit of its training data, or fit it again.")
            return X
    raise ValueError(f"{problem}, and not with gaps or from this table. Fit it again.")


def _kind(cells: Array) -> str:
    if cells.dtype != object:
        return _kind_of_type(cells.dtype.type)
    return min(filter(None, map(_kind_of_type, set(map(type, cells)))), default="")


def _kind_of_type(kind: type) -> str:
    if kind.__name__ == "NaTType":  # pandas' subclass of datetime is of either kind
        return ""
    if issubclass(kind, date | np.datetime64) or kind.__name__ == "Period":
        return "dates"
    return "durations" if issubclass(kind, timedelta | np.timedelta64 | time) else ""


def _without_zone(cell: Any) -> Any:
    """Return what NumPy can store. A time of day is the duration since midnight."""
    if isinstance(cell, time):
        midnight = datetime(1970, 1, 1)
        return _without_zone(datetime.combine(midnight, cell)) - midnight
    if isinstance(cell, datetime) and cell.tzinfo is not None:
        return cell.astimezone(UTC).replace(tzinfo=None)
    return getattr(cell, "start_time", cell)  # of a pandas period
