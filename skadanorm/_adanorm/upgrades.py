"""From the records of each earlier format to those of the next."""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record, pack_matrix


def from_format_1(stored: Record) -> Record:
    """Format 1 held `coef_`, and `_state` with a folded table for all columns."""
    if "_state" not in stored:
        return stored
    stored = dict(stored)
    state, coef = stored.pop("_state"), stored.pop("coef_")
    iterate, tally, frame = state["iterate"], state["tally"], state["frame"]
    moments, totals, n_rows = tally["moments"], tally["class_totals"], tally["n_rows"]
    n_scores, _, n_features = iterate["table"].shape
    stored["predictor"] = {
        "loss": stored.pop("_fitted_loss"),
        "n_features": n_features,
        "columns": None,
        "coef": np.asarray(coef.toarray() if sp.issparse(coef) else coef),
        "intercept": stored.pop("intercept_"),
    }

    is_seen = iterate["table"].any(axis=(0, 1))
    if moments is not None:
        is_seen |= moments[:, 0] > 0
    is_narrowed = 0 < 2 * np.count_nonzero(is_seen) <= n_features
    kept = np.flatnonzero(is_seen) if is_narrowed else slice(None)
    table = iterate["table"].T[kept]
    center, scale = (
        None if frame[name] is None else frame[name][kept]
        for name in ("center", "scale")
    )
    means = np.zeros(len(table)) if center is None else center * scale
    means[np.abs(means) > 1] = 0
    norm_moments = np.zeros((1, 7))
    if moments is not None:
        moments = moments[kept]
    elif tally["square_total"] > 0:
        norm = (tally["square_total"] / totals.sum()) ** 0.5
        norm_moments[0] = totals.sum(), norm, 0, 0, 0, 0, n_rows
    weighted = totals * frame["class_factors"]
    rates = weighted / max(n_rows, 1)
    stored["resume"] = {
        "columns": kept if is_narrowed else None,
        "is_averaged": bool(stored["average"]),
        "weights": {
            "table": table,
            "factors": [1.0, 1.0, 0.0],
            "thresholds": [0.0, 0.0],
            "mean_terms": np.r_[np.zeros((2, n_scores)), np.tensordot(means, table, 1)],
            "intercepts": np.r_[iterate["intercepts"], np.zeros((1, n_scores))],
            "offset": None,
        },
        "steps": {
            "count": iterate["n_steps"],
            "averaged": iterate["n_steps"],
            "seed": iterate["seed"],
            "square_sum": iterate["square_sum"],
            "head_start": 0.0,
            "distance": iterate["distance"],
            "norms": [iterate["square_norm"], 0.0],
            "measured_at": 0,
            "average_lag": iterate["lag"],
        },
        "rows": {
            "count": n_rows,
            "weight_unit": tally["weight_unit"],
            "class_totals": totals,
            "class_rates": np.array([weighted, rates, rates, 0 * rates]),
            "class_rates_count": n_rows,
            "norm_moments": norm_moments if moments is None else None,
            "plain_moments": moments,
        },
        "scaling": {
            "standardize": moments is not None,
            "chosen_at": state["framed_rows"],
            "class_factors": frame["class_factors"],
            "constant": frame["constant"],
            "row_square": frame["row_square"],
            "center": None if center is None else center[np.newaxis],
            "scale": scale,
            "largest_lazy_mean": 1.0,
            "lazy_square": float(means @ means),
            "new_column": [0.0, 0.0],
        },
    }
    return stored


def from_format_2(stored: Record) -> Record:
    """Format 2 knew no missing cells, and kept no count of wild ones."""
    if "predictor" not in stored:
        return stored
    stored = stored | {"predictor": stored["predictor"] | {"center": None}}
    if resume := stored.get("resume"):
        flaws = None
        if resume["scaling"]["standardize"]:
            flaws = pack_matrix(sp.csr_matrix((8, len(resume["weights"]["table"]))))
        stored["resume"] = resume | {"rows": resume["rows"] | {"flaws": flaws}}
    return stored


def from_format_3(stored: Record) -> Record:
    """Format 3 chose nothing, and kept robust moments for the sake of warnings."""
    if "predictor" not in stored:
        return stored
    stored = stored | {"alpha_": stored["alpha"], "standardize_": stored["standardize"]}
    if resume := stored.get("resume"):
        stored["standardize_"] = resume["scaling"]["standardize"]
        rows = resume["rows"] | {"pairs": None, "run": None}
        if stored["standardize_"] != "robust":
            rows["robust_moments"] = None
        steps = resume["steps"] | {"alpha": 0.0}
        stored["resume"] = resume | {"rows": rows, "steps": steps}
    return stored
