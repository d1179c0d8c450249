"""A model as the records of doc/storage.rst."""

from skadanorm._base.storage import Record
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import CompactModel, Counts, Model
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.training import SOLVERS


def to_records(model: Model | CompactModel) -> Record:
    """Return what predicts, if it is solved, and what trains on, if it is kept."""
    predictor = model.solved and model.solved.to_record()
    if isinstance(model, CompactModel):
        return {"predictor": predictor, "resume": None}
    first_rows = model.first_rows
    resume = vars(model.counts) | {
        "settings": dict(vars(model.settings)),
        "class_factors": model.class_factors,
        "seed": model.seed,
        "columns": model.columns and dict(vars(model.columns)),
        "memory": model.memory.to_record(),
        "first_rows": None if first_rows is None else first_rows.to_record(),
    }
    return {"predictor": predictor, "resume": resume}


def from_records(predictor: Record, resume: Record | None) -> Model | CompactModel:
    """Undo `to_records`."""
    if resume is None:
        return CompactModel(Expansion.from_record(predictor))
    solver = SOLVERS[resume["settings"]["solver"]]
    return Model(
        solver,
        Settings(**resume["settings"]),
        Counts(resume["n_labeled"], resume["n_unlabeled"], resume["class_totals"]),
        resume["class_factors"],
        resume["seed"],
        resume["columns"] and Quantiles(**resume["columns"]),
        solver.from_record(resume["memory"]),
        resume["first_rows"] and Prototypes.from_record(resume["first_rows"]),
        Expansion.from_record(predictor) if predictor else None,
    )
