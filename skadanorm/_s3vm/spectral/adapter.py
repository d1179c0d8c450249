"""The default solver behind the interface of `model.Solver`. Its memory is a sketch."""

from dataclasses import replace

from skadanorm._base.progress import Progress
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import Counts, Model
from skadanorm._s3vm.sketch.prototypes import Rows, concatenate
from skadanorm._s3vm.sketch.rows import distinct
from skadanorm._s3vm.sketch.summary import Capacity, Sketch, merge_sketches, sketch_rows
from skadanorm._s3vm.spectral import solver

# Square float64 matrices, over all support vectors, that are alive at the peak.
PEAK_MATRICES = 10

from_record = Sketch.from_record


def workspace_bytes(settings: Settings, counts: Counts) -> int:
    """Return the peak size of the solver's matrices."""
    n_vectors = settings.basis_size(counts.n_labeled, counts.n_unlabeled)
    return 8 * PEAK_MATRICES * n_vectors**2


def n_steps() -> int:
    """It sketches, then solves."""
    return 2


def fit(model: Model, rows: Rows, progress: Progress, n_jobs: int | None) -> Model:
    """Sketch the rows, and solve while the labeled ones are still at hand."""
    progress.begin_step("sketch")
    sketch = sketch_rows(rows, _capacity(model), [model.seed], n_jobs)
    progress.end_step(f"sketched {len(rows)} distinct rows")
    progress.begin_step("solve")
    model = replace(model, memory=sketch.distinct())
    model.solved = solver.solve(model, rows.take(rows.codes != UNLABELED))
    summary = f"solved, C_graph={model.solved.C_graph:.3g}"
    progress.end_step(summary, lambda: {"_model": model})
    return model


def update(model: Model, rows: Rows, n_jobs: int | None) -> Sketch:
    """Merge the batch's sketch into that of the earlier ones."""
    capacity = _capacity(model)
    batch = sketch_rows(distinct(rows), capacity, [model.seed], n_jobs)
    return (
        batch if model.memory is None else merge_sketches(model.memory, batch, capacity)
    )


def solve(model: Model) -> Expansion:
    """Return the model of the sketch alone."""
    return solver.solve(replace(model, memory=model.memory.distinct()), None)


def has_learned(memory: Sketch) -> bool:
    """Return whether the sketch holds a label."""
    return len(memory.labeled) > 0


def kept_rows(memory: Sketch) -> Rows:
    """Return the prototypes."""
    return concatenate(memory.labeled, memory.unlabeled).as_rows()


def add_classes(memory: Sketch, positions: Array, n_classes: int) -> Sketch:
    """Return the sketch in which class code i has become `positions[i]`."""
    return memory.recoded(positions)


def _capacity(model: Model) -> Capacity:
    return model.settings.capacity(len(model.class_factors))
