"""A model as the records of a file, which doc/storage_adanorm.inc describes."""

from collections import defaultdict
from operator import attrgetter

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.iterate import Iterate
from skadanorm._adanorm.kernel.scaling import N_FLAWS, Scaling, Statistics
from skadanorm._adanorm.model import Coefficients, Model
from skadanorm._adanorm.state import State
from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array

# Below this share of nonzeros, values with their indices are smaller than an array.
SPARSE_BELOW = 0.4

# The records of `resume`, and where a state has each of their fields.
_PATHS = {
    "weights": {
        "table": "iterate.table",
        "factors": "iterate.factors",
        "thresholds": "iterate.thresholds",
        "mean_terms": "iterate.lazy_terms",
        "intercepts": "iterate.intercepts",
        "offset": "iterate.offset",
    },
    "steps": {
        "count": "iterate.n_steps",
        "averaged": "iterate.n_averaged",
        "seed": "iterate.seed",
        "square_sum": "iterate.square_sum",
        "head_start": "iterate.head_start",
        "distance": "iterate.distance",
        "norms": "iterate.norms",
        "measured_at": "iterate.measured_at",
        "average_lag": "iterate.lag",
        "alpha": "alpha",
    },
    "rows": {
        "count": "statistics.n_rows",
        "weight_unit": "statistics.weight_unit",
        "class_totals": "statistics.class_totals",
        "class_rates": "iterate.class_rates",
        "class_rates_count": "iterate.n_counted",
        "run": "iterate.run",
        "norm_moments": "statistics.norms",
        "plain_moments": "statistics.plain",
        "robust_moments": "statistics.robust",
        "flaws": "statistics.flaws",
        "pairs": "statistics.pairs",
    },
    "scaling": {
        "standardize": "statistics.standardize",
        "chosen_at": "scaled_rows",
        "class_factors": "scaling.class_factors",
        "constant": "scaling.constant",
        "row_square": "scaling.row_square",
        "center": "scaling.center",
        "scale": "scaling.scale",
        "largest_lazy_mean": "scaling.largest_lazy_mean",
        "lazy_square": "scaling.lazy_square",
    },
}


def to_records(attributes: Record) -> Record:
    """Replace `_model` and `intercept_` by the predictor and resume records."""
    model: Model | None = attributes.pop("_model", None)
    if model is None:
        return attributes
    coef = model.coefficients().pruned()
    centers = model.centers_for(coef)
    attributes["predictor"] = {
        "loss": model.loss,
        "n_features": coef.n_features,
        "columns": _columns(coef.index, coef.n_features),
        "coef": _pack(coef.values),
        "center": None if centers is None else _pack(centers[np.newaxis]),
        "intercept": attributes.pop("intercept_", None),
    }
    if not model.is_compact:
        # The records share the state's arrays, so training must now write to a copy.
        state, model.is_borrowed = model.state, True
        attributes["resume"] = {} if state is None else _resume(state, model.average)
    return attributes


def from_records(stored: Record) -> Record:
    """Undo `to_records`. The arrays stay where they are, which may be in a file."""
    predictor, resume = stored.pop("predictor", None), stored.pop("resume", None)
    if predictor is None:
        return stored
    n_features, columns = predictor["n_features"], predictor["columns"]
    coef = Coefficients(n_features, _index(columns), _unpack(predictor["coef"]))
    model = Model(predictor["loss"], None, given=coef, is_compact=resume is None)
    if resume:
        model.state, model.average = _state(resume, n_features), resume["is_averaged"]
        model.intercept = model.state.intercept(model.average).tolist()
        model.is_borrowed = True
    elif predictor["center"] is not None:
        model.centers = coef.with_row(_unpack(predictor["center"])[0])
    if predictor["intercept"] is not None:
        stored["intercept_"] = predictor["intercept"]
    return stored | {"_model": model}


def _resume(state: State, average: bool) -> Record:
    used = slice(None if state.index is None else max(len(state.index), 1))
    state = state.copy([array[used] for array in state.slot_arrays])
    resume: Record = {
        group: {key: attrgetter(path)(state) for key, path in paths.items()}
        for group, paths in _PATHS.items()
    }
    rows, scaling = resume["rows"], resume["scaling"]
    for record in resume["weights"], resume["steps"]:
        record |= {key: [*v] for key, v in record.items() if isinstance(v, tuple)}
    if rows["robust_moments"] is not None:  # apart, since most are zero in rare columns
        rows["robust_moments"] = [
            _pack(m[np.newaxis]) for m in rows["robust_moments"].T
        ]
    if rows["flaws"] is not None:
        rows["flaws"] = _pack(rows["flaws"].T)
    if scaling["center"] is not None:
        scaling["center"] = _pack(scaling["center"][np.newaxis])
    scaling["new_column"] = [state.scaling.new_gain, state.scaling.new_unit]
    columns = _columns(state.index, state.n_features)
    return resume | {"columns": columns, "is_averaged": bool(average)}


def _state(resume: Record, n_features: int) -> State:
    parts: dict[str, Record] = defaultdict(dict)
    for group, paths in _PATHS.items():
        for key, path in paths.items():
            part, _, name = path.rpartition(".")
            value = resume[group][key]
            parts[part][name] = tuple(value) if isinstance(value, list) else value
    iterate, statistics = Iterate(**parts["iterate"]), Statistics(**parts["statistics"])
    scaling = Scaling(**parts["scaling"], weight_unit=statistics.weight_unit)
    if statistics.robust is not None:
        statistics.robust = np.vstack([*map(_unpack, statistics.robust)]).T.copy()
    if statistics.flaws is not None:
        statistics.flaws = _unpack(statistics.flaws).T.copy()
    if scaling.center is not None:
        scaling.center = _unpack(scaling.center)[0]
    scaling.new_gain, scaling.new_unit = resume["scaling"]["new_column"]
    scaling.find_filled()
    index = _index(resume["columns"])
    state = State(n_features, index, iterate, statistics, scaling, **parts[""])
    _check_shapes(state)
    return state


def _check_shapes(state: State) -> None:
    """Compiled code will trust them."""
    n_slots = state.n_features if state.index is None else max(len(state.index), 1)
    flaws = state.statistics.flaws
    if any(len(array) != n_slots for array in state.slot_arrays) or (
        state.statistics.standardize
        and (flaws is None or flaws.shape[1:] != (N_FLAWS,))
    ):
        raise ValueError("The stored model is damaged: its arrays differ in length.")


def _columns(index: ColumnIndex | None, n_features: int) -> Array | None:
    dtype = np.int32 if n_features <= 2**31 else np.int64
    return None if index is None else index.columns.astype(dtype)


def _index(columns: Array | None) -> ColumnIndex | None:
    return None if columns is None else ColumnIndex(columns)


def _pack(array: Array) -> Array | Record:
    if np.count_nonzero(array) < SPARSE_BELOW * array.size:
        return pack_matrix(sp.csr_matrix(array))
    return np.ascontiguousarray(array)


def _unpack(stored: Array | Record) -> Array:
    return unpack_matrix(stored).toarray() if isinstance(stored, dict) else stored
