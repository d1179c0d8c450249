"""A model as the records of a file, which doc/storage_adanorm.inc describes."""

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
# Small arrays stay as they are, since a record has a size of its own.
SPARSE_BELOW = 0.4
SMALLEST_PACKED = 256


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
        "coef": _pack(np.ascontiguousarray(coef.values)),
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
    iterate, statistics, scaling = state.iterate, state.statistics, state.scaling
    flaws = statistics.flaws
    return {
        "columns": _columns(state.index, state.n_features),
        "is_averaged": bool(average),
        "warned": sorted(state.warned),
        "weights": {
            "table": iterate.table,
            "factors": list(iterate.factors),
            "thresholds": list(iterate.thresholds),
            "mean_terms": iterate.lazy_terms,
            "intercepts": iterate.intercepts,
            "offset": iterate.offset,
        },
        "steps": {
            "count": iterate.n_steps,
            "averaged": iterate.n_averaged,
            "seed": iterate.seed,
            "square_sum": iterate.square_sum,
            "head_start": iterate.head_start,
            "distance": iterate.distance,
            "norms": list(iterate.norms),
            "measured_at": iterate.measured_at,
            "average_lag": iterate.lag,
        },
        "rows": {
            "count": statistics.n_rows,
            "weight_unit": statistics.weight_unit,
            "class_totals": statistics.class_totals,
            "class_rates": iterate.class_rates,
            "class_rates_count": iterate.n_counted,
            "square_total": statistics.square_total,
            "norm_moments": statistics.norms,
            "plain_moments": statistics.plain,
            "robust_moments": _split(statistics.robust),
            "flaws": None if flaws is None else _pack(np.ascontiguousarray(flaws.T)),
        },
        "scaling": {
            "standardize": statistics.standardize,
            "chosen_at": state.scaled_rows,
            "class_factors": scaling.class_factors,
            "constant": scaling.constant,
            "row_square": scaling.row_square,
            "center": None
            if scaling.center is None
            else _pack(scaling.center[np.newaxis]),
            "scale": scaling.scale,
            "largest_lazy_mean": scaling.largest_lazy_mean,
            "lazy_square": scaling.lazy_square,
            "new_column": [scaling.new_gain, scaling.new_unit],
        },
    }


def _state(resume: Record, n_features: int) -> State:
    weights, steps, rows = resume["weights"], resume["steps"], resume["rows"]
    scaled, robust = resume["scaling"], rows["robust_moments"]
    flaws = rows["flaws"]
    iterate = Iterate(
        table=weights["table"],
        intercepts=weights["intercepts"],
        lazy_terms=weights["mean_terms"],
        seed=steps["seed"],
        factors=tuple(weights["factors"]),
        thresholds=tuple(weights["thresholds"]),
        norms=tuple(steps["norms"]),
        n_steps=steps["count"],
        n_averaged=steps["averaged"],
        measured_at=steps["measured_at"],
        square_sum=steps["square_sum"],
        head_start=steps["head_start"],
        distance=steps["distance"],
        lag=steps["average_lag"],
        class_rates=rows["class_rates"],
        n_counted=rows["class_rates_count"],
        offset=weights["offset"],
    )
    statistics = Statistics(
        standardize=scaled["standardize"],
        class_totals=rows["class_totals"],
        plain=rows["plain_moments"],
        robust=robust and np.ascontiguousarray(np.vstack([*map(_unpack, robust)]).T),
        norms=rows["norm_moments"],
        flaws=None if flaws is None else np.ascontiguousarray(_unpack(flaws).T),
        square_total=rows["square_total"],
        weight_unit=rows["weight_unit"],
        n_rows=rows["count"],
    )
    scaling = Scaling(
        class_factors=scaled["class_factors"],
        weight_unit=rows["weight_unit"],
        constant=scaled["constant"],
        row_square=scaled["row_square"],
        center=None if scaled["center"] is None else _unpack(scaled["center"])[0],
        scale=scaled["scale"],
        largest_lazy_mean=scaled["largest_lazy_mean"],
        lazy_square=scaled["lazy_square"],
        new_gain=scaled["new_column"][0],
        new_unit=scaled["new_column"][1],
    )
    scaling.find_filled()
    index, warned = _index(resume["columns"]), frozenset(resume["warned"])
    parts = iterate, statistics, scaling
    state = State(n_features, index, *parts, scaled["chosen_at"], warned)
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


def _split(moments: Array | None) -> list[Array | Record] | None:
    """Each of the seven on its own, since for rare columns most are zero."""
    if moments is None:
        return None
    return [_pack(np.ascontiguousarray(part[np.newaxis])) for part in moments.T]


def _pack(array: Array) -> Array | Record:
    is_sparse = np.count_nonzero(array) < SPARSE_BELOW * array.size
    if is_sparse and array.size >= SMALLEST_PACKED:
        return pack_matrix(sp.csr_matrix(array))
    return array


def _unpack(stored: Array | Record) -> Array:
    return unpack_matrix(stored).toarray() if isinstance(stored, dict) else stored
