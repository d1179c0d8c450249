"""Stored models and sketches of older formats, converted as they load.

Each `from_format_n` takes an estimator's stored dict, and returns the next format.
"""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import Record, pack_matrix
from skadanorm._s3vm.metric.columns import scale_columns
from skadanorm._s3vm.metric.piecewise import starts_of
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.warp import warp_of
from skadanorm._s3vm.sketch.prototypes import concatenate
from skadanorm._s3vm.sketch.summary import Sketch


def from_format_1(stored: Record) -> Record:
    """That format stored the private classes' fields, each with its kind."""
    if "_model" not in stored:
        return stored
    stored = dict(stored)
    model = stored.pop("_model")
    solved = model["solved"]
    settings, memory = _plain(model["settings"]), _plain(model["memory"])
    is_spectral = settings["solver"] == "spectral"
    if is_spectral:
        memory = {name: part | {"exemplars": None} for name, part in memory.items()}
    resume = _plain(model["census"]) | {
        "settings": settings | {"metric": "euclidean", "class_prior": "labels"},
        "class_factors": model["class_factors"],
        "seed": model["seed"],
        "columns": None,
        "memory": memory,
    }
    if solved:
        blocks = solved["first_vectors"], solved["other_vectors"]
        is_present = model["census"]["class_totals"] * model["class_factors"] > 0
        kept = "gamma", "dual_coef", "intercept", "C", "C_graph", "n_iter"
        solved = _plain(solved["calibration"]) | {
            "metric": {"name": "euclidean", "warp": None, "components": None},
            "support_vectors": [pack_matrix(block) for block in blocks],
            "is_sparse": sp.issparse(max(blocks, key=lambda block: block.shape[0])),
            "reach": None,
            "is_present": is_present if is_spectral else None,
            **{name: solved[name] for name in kept},
        }
    return stored | {"predictor": solved, "resume": resume}


def from_format_2(stored: Record) -> Record:
    """That format did not treat empty texts apart."""
    if predictor := stored.get("predictor"):
        return stored | {"predictor": predictor | {"is_spherical": False}}
    return stored


def from_format_3(stored: Record) -> Record:
    """That format still held the two kinds of warp of format 2."""
    predictor, resume = stored.get("predictor"), stored.get("resume")
    if predictor and (warp := predictor["metric"]["warp"]) and "starts" not in warp:
        if "largest" in warp:
            knots = np.outer(warp["largest"], [-1, 0, 1])
            warp = {"knots": knots, "coordinates": np.sign(knots)}
        starts = starts_of(np.full(*warp["knots"].shape))
        warp = {
            "starts": starts,
            "inputs": warp["knots"].ravel(),
            "outputs": warp["coordinates"].ravel(),
        }
        metric = predictor["metric"] | {"warp": warp}
        stored = stored | {"predictor": predictor | {"metric": metric}}
    if resume:
        columns, memory = with_quantiles(resume["columns"], resume["memory"])
        changes = {"columns": columns, "memory": memory, "first_rows": None}
        stored = stored | {"resume": resume | changes}
    return stored


def with_quantiles(
    columns: Record | None, sketch: Record
) -> tuple[Record | None, Record]:
    """Return an older summary of columns as quantiles, and its sketch in their warp."""
    if columns is None or "starts" in columns:
        return columns, sketch
    if "largest" not in columns:
        # Every column of this sketch is centred. With an endless total, all stay so.
        kept = columns["weights"] > 0
        kept[:, 0] = True
        parts = (
            starts_of(kept.sum(axis=1)),
            columns["values"][kept],
            columns["weights"][kept],
        )
        return vars(Quantiles(*parts, np.inf)), sketch
    # Each column was divided by its largest magnitude. Centres stand in for the rows.
    old, largest = Sketch.from_record(sketch), columns["largest"]
    points = concatenate(old.labeled, old.unlabeled)
    quantiles = Quantiles.of(scale_columns(points.centers, largest), points.weights)
    new = old.mapped(
        lambda centers: warp_of(quantiles)(scale_columns(centers, largest))
    )
    return vars(quantiles), new.to_record()


def _plain(stored: Record) -> Record:
    return {
        name: _plain(value) if isinstance(value, dict) else pack_matrix(value)
        for name, value in stored.items()
        if name != "_skadanorm_kind"
    }
