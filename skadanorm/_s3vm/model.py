"""What a fitted estimator holds: a solver's memory, and the expansion that follows."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skadanorm._base.persistence import stored_as
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED
from skadanorm._data.weights import class_factors
from skadanorm._s3vm.expansion import Expansion
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sgd import adapter as sgd
from skadanorm._s3vm.sgd.state import SGDState
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import Sketch
from skadanorm._s3vm.spectral import solver as spectral

MOST_WORKSPACE_BYTES = 8 * 2**30


@stored_as("s3vm.census")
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

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.n_labeled + other.n_labeled,
            self.n_unlabeled + other.n_unlabeled,
            self.class_totals + other.class_totals,
        )

    def factors(self, class_weight: Any, classes: Array) -> Array:
        """Return each class's multiplier."""
        return class_factors(class_weight, classes, self.class_totals)


@stored_as("s3vm.model")
@dataclass
class Model:
    """Training makes a new model; only `solved` is ever filled in later.

    A stream cannot pay for a solve at every batch, so the first use does.
    """

    memory: Sketch | SGDState
    settings: Settings
    census: Counts
    class_factors: Array
    seed: int
    solved: Expansion | None = None
    _lock: Any = field(
        init=False, repr=False, compare=False, default_factory=threading.Lock
    )

    def has_labels(self) -> bool:
        """Whether any label has carried weight."""
        if isinstance(self.memory, SGDState) and self.memory.n_steps == 0:
            return False
        return bool((self.census.class_totals * self.class_factors).any())

    def expansion(self) -> Expansion:
        """Return the function that predicts, solving for it once."""
        with self._lock:
            if self.solved is None:
                self.solved = self._solve()
            return self.solved

    def _solve(self) -> Expansion:
        if isinstance(self.memory, SGDState):
            return sgd.to_expansion(self.memory, self.class_factors)
        # As in `fit`: copies would crowd out a node's true neighbours.
        labeled, unlabeled = self.memory.labeled, self.memory.unlabeled
        sketch = replace(
            self.memory, labeled=labeled.distinct(), unlabeled=unlabeled.distinct()
        )
        return spectral.solve(
            sketch, self.settings, self.class_factors, self.census.n_labeled
        )


def check_workspace(settings: Settings, n_labeled: int, n_unlabeled: int) -> None:
    """Refuse budgets whose square matrices would be too large for these rows."""
    n_vectors = settings.basis_size(n_labeled, n_unlabeled)
    if settings.solver == "sgd":
        needed = sgd.workspace_bytes(settings, n_labeled + n_unlabeled)
    else:
        needed = spectral.workspace_bytes(n_vectors)
    if needed > MOST_WORKSPACE_BYTES:
        raise ValueError(
            f"budget_labeled={settings.budget_labeled} and budget_unlabeled="
            f"{settings.budget_unlabeled} allow {n_vectors} support vectors here, "
            f"whose matrices need {needed / 2**30:.1f} GiB of memory; the limit is "
            f"{MOST_WORKSPACE_BYTES // 2**30} GiB. Lower the budgets."
        )
