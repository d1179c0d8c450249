"""Validated rows in, a model out: the two solvers behind `fit` and `partial_fit`."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

from skadanorm._base.progress import Progress
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.model import Counts, Model
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sgd import adapter as sgd
from skadanorm._s3vm.sgd.state import SGDState, start
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import Capacity, Sketch, merge_sketches, sketch_rows
from skadanorm._s3vm.spectral import solver as spectral


@dataclass(frozen=True)
class Trainer:
    """One call of training. The census includes the call's own rows."""

    settings: Settings
    census: Counts
    class_factors: Array
    seed: int
    n_jobs: int | None

    @property
    def n_steps(self) -> int | None:
        """How many steps `fit` reports, if that is known."""
        return None if self.settings.solver == "sgd" else 2

    def fit(self, rows: Rows, progress: Progress) -> Model:
        """Learn from all the rows at once."""
        if self.settings.solver == "sgd":
            return self._fit_sgd(rows, progress)
        progress.begin_step("sketch")
        sketch = self._sketch(rows)
        progress.end_step(f"sketched {len(rows)} distinct rows")
        progress.begin_step("solve")
        model = self.model(sketch)
        labeled = rows.take(rows.codes != UNLABELED)
        model.solved = spectral.solve(
            sketch, self.settings, self.class_factors, len(labeled), labeled
        )
        summary = f"solved, C_graph={model.solved.C_graph:.3g}"
        progress.end_step(summary, lambda: {"_model": model})
        return model

    def update(self, memory: Sketch | SGDState | None, rows: Rows) -> Model:
        """Add a batch to what earlier calls left, which is not changed."""
        if isinstance(memory, Sketch):
            batch = self._sketch(rows.distinct())
            return self.model(merge_sketches(memory, batch, self.room))
        if self.settings.solver != "sgd":
            return self.model(self._sketch(rows.distinct()))
        states = sgd.train(
            memory or self._start(rows), rows, self.class_factors, self.settings
        )
        return self.model(deque(states, maxlen=1).pop())

    def model(self, memory: Sketch | SGDState) -> Model:
        """Return the model that has this memory."""
        return Model(memory, self.settings, self.census, self.class_factors, self.seed)

    @property
    def room(self) -> Capacity:
        """The size of the sketch."""
        return Capacity.of(self.settings, len(self.class_factors))

    def _sketch(self, rows: Rows) -> Sketch:
        return sketch_rows(rows, self.room, [self.seed], self.n_jobs)

    def _start(self, rows: Rows) -> SGDState:
        return start(rows.X.shape[1], len(self.class_factors), self.seed)

    def _fit_sgd(self, rows: Rows, progress: Progress) -> Model:
        def attributes(state: SGDState) -> dict[str, Any]:
            return {"_model": self.model(state)}

        for state in sgd.train(
            self._start(rows), rows, self.class_factors, self.settings
        ):
            # Announced late, as only the solver knows whether another stretch comes.
            progress.begin_step("steps")
            if progress.end_step(f"{state.n_steps} steps", partial(attributes, state)):
                break
        model = self.model(state)
        model.expansion()
        return model
