"""What a fitted estimator holds: a solver's memory, and the expansion that follows."""

import os
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from skadanorm._base.progress import Progress
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows


@dataclass(frozen=True)
class Counts:
    """How many rows of positive weight there were, and the weight of each class."""

    n_labeled: int
    n_unlabeled: int
    class_totals: Array

    @classmethod
    def of(cls, rows: Rows, n_classes: int) -> "Counts":
        """Count these rows."""
        labeled = rows.take(rows.codes != UNLABELED)
        totals = np.bincount(labeled.codes, labeled.weights, n_classes).astype(float)
        return cls(len(labeled), len(rows) - len(labeled), totals)

    @property
    def n_rows(self) -> int:
        """Labeled and unlabeled together."""
        return self.n_labeled + self.n_unlabeled

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.n_labeled + other.n_labeled,
            self.n_unlabeled + other.n_unlabeled,
            self.class_totals + other.class_totals,
        )


class Solver(Protocol):
    """A module that trains. It returns new models, and changes none."""

    def workspace_bytes(self, settings: Settings, counts: Counts) -> int:
        """Return the peak size of its matrices."""

    def n_steps(self) -> int | None:
        """Return how many steps `fit` reports, if that is known."""

    def fit(
        self, model: "Model", rows: Rows, progress: Progress, n_jobs: int | None
    ) -> "Model":
        """Learn from distinct rows at once; the model has no memory yet."""

    def update(self, model: "Model", rows: Rows, n_jobs: int | None) -> Any:
        """Return the model's memory, which may be None, with a batch added."""

    def solve(self, model: "Model") -> Expansion:
        """Return the function that the memory implies."""

    def has_learned(self, memory: Any) -> bool:
        """Return whether there is anything to solve from, given weighted labels."""

    def add_classes(self, memory: Any, positions: Array, n_classes: int) -> Any:
        """Return the memory in which class code i has become `positions[i]`."""

    def from_record(self, record: dict[str, Any]) -> Any:
        """Undo the memory's `to_record`."""


@dataclass
class Model:
    """Training makes a new model; only `solved` is ever filled in later.

    A stream cannot pay for a solve at every batch, so the first use does.
    """

    solver: Solver
    settings: Settings
    counts: Counts
    class_factors: Array
    seed: int
    columns: Quantiles | None = None  # only the learned metric has them, for its warp
    memory: Any = None
    first_rows: Prototypes | None = None  # of a stream whose metric is still open
    solved: Expansion | None = None
    # One for each process: a fork may copy a lock that a vanished thread holds.
    _locks: dict[int, Any] = field(init=False, repr=False, default_factory=dict)

    @cached_property
    def metric(self) -> Metric:
        """The part of the metric that needs no label."""
        return Metric.of(self.settings.metric, self.columns)

    @property
    def capacity(self) -> tuple[int, int]:
        """How many labeled and unlabeled prototypes a sketch may hold."""
        return self.settings.capacity(len(self.class_factors))

    def has_labels(self) -> bool:
        """Whether any label has carried weight."""
        weights = self.counts.class_totals * self.class_factors
        return bool(weights.any()) and self.solver.has_learned(self.memory)

    def expansion(self) -> Expansion:
        """Return the function that predicts, solving for it once."""
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self.solved is None:
                self.solved = self.solver.solve(self)
            return self.solved


@dataclass(frozen=True)
class CompactModel:
    """A model that has kept only what predicts."""

    solved: Expansion

    @property
    def metric(self) -> Metric:
        """The metric of that function."""
        return self.solved.metric
