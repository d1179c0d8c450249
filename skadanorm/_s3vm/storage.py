"""A model as the records of doc/storage.rst, and upgrades from older formats."""

from dataclasses import asdict

import scipy.sparse as sp

from skadanorm._base.storage import Record, pack_matrix
from skadanorm._s3vm.metric.warp import columns_from_record, columns_to_record
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import CompactModel, Counts, Model
from skadanorm._s3vm.sgd import state
from skadanorm._s3vm.sketch import summary
from skadanorm._s3vm.training import SOLVERS


def to_records(model: Model | CompactModel) -> Record:
    """Return what predicts, if it is solved, and what trains on, if it is kept."""
    predictor = model.solved and model.solved.to_record()
    if isinstance(model, CompactModel):
        return {"predictor": predictor, "resume": None}
    resume = {
        "settings": asdict(model.settings),
        "n_labeled": model.counts.n_labeled,
        "n_unlabeled": model.counts.n_unlabeled,
        "class_totals": model.counts.class_totals,
        "class_factors": model.class_factors,
        "seed": model.seed,
        "columns": model.columns and columns_to_record(model.columns),
        "memory": model.memory.to_record(),
    }
    return {"predictor": predictor, "resume": resume}


def from_records(
    predictor: Record | None, resume: Record | None
) -> Model | CompactModel:
    """Undo `to_records`."""
    solved = Expansion.from_record(predictor) if predictor else None
    if resume is None:
        assert solved is not None
        return CompactModel(solved)
    settings = Settings(**resume["settings"])
    solver = SOLVERS[settings.solver]
    return Model(
        solver,
        settings,
        Counts(resume["n_labeled"], resume["n_unlabeled"], resume["class_totals"]),
        resume["class_factors"],
        resume["seed"],
        resume["columns"] and columns_from_record(resume["columns"]),
        solver.from_record(resume["memory"]),
        solved,
    )


def upgrade_format_1(stored: Record) -> Record:
    """Return an estimator's stored dict in format 2."""
    if "_model" not in stored:
        return stored
    stored = dict(stored)
    model = stored.pop("_model")
    settings = _fields(model["settings"])
    memory = state if settings["solver"] == "sgd" else summary
    resume = {
        "settings": settings | {"metric": "euclidean", "class_prior": "labels"},
        **_fields(model["census"]),
        "class_factors": model["class_factors"],
        "seed": model["seed"],
        "columns": None,
        "memory": memory.upgrade_format_1(model["memory"]),
    }
    predictor = model["solved"] and _predictor_of_format_1(model["solved"], resume)
    return stored | {"predictor": predictor, "resume": resume}


def upgrade_format_2(stored: Record) -> Record:
    """Return an estimator's stored dict in format 3."""
    if not stored.get("predictor"):
        return stored
    return stored | {"predictor": stored["predictor"] | {"is_spherical": False}}


def _predictor_of_format_1(solved: Record, resume: Record) -> Record:
    is_spectral = resume["settings"]["solver"] == "spectral"
    is_present = resume["class_totals"] * resume["class_factors"] > 0
    blocks = solved["first_vectors"], solved["other_vectors"]
    kept = "gamma", "dual_coef", "intercept", "C", "C_graph", "n_iter"
    return {
        "metric": {"name": "euclidean", "warp": None, "components": None},
        "support_vectors": [pack_matrix(block) for block in blocks],
        "is_sparse": sp.issparse(max(blocks, key=lambda block: block.shape[0])),
        "reach": None,
        "is_present": is_present if is_spectral else None,
        **_fields(solved["calibration"]),
        **{name: solved[name] for name in kept},
    }


def _fields(stored: Record) -> Record:
    return {name: value for name, value in stored.items() if name != "_skadanorm_kind"}
