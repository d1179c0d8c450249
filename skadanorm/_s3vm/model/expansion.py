"""The fitted model of both solvers: a sum of kernels, and its probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.model.calibration import Calibration, class_scores
from skadanorm._s3vm.sketch.prototypes import in_layout, stack

# More favours telling rows that were not in the pool, less those that were.
NEARNESS_POWER = 1.5


@dataclass(frozen=True)
class Expansion:
    """f(x) = sum_b dual_coef_b kernel(x, support_vectors_b) + intercept."""

    # The support vectors. The blocks are often a sketch's, which a pickle holds once.
    blocks: tuple[Matrix, ...]
    is_sparse: bool  # how they are used; a compact model may hold them otherwise
    dual_coef: Array  # one row for two classes, else one a class
    intercept: Array
    calibration: Calibration
    gamma: float
    C: float
    C_graph: float
    n_iter: int
    metric: Metric = field(default_factory=Metric)
    reach: Array | None = None  # how well labels cover each vector; None is fully
    is_present: Array | None = None  # the classes that can win; None is all
    is_spherical: bool = False  # the rows had one length, so an empty one is no row

    @cached_property
    def support_vectors(self) -> Matrix:
        """The centres of the kernels, in the metric's coordinates."""
        return in_layout(stack(*self.blocks), self.is_sparse)

    def scores(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return f for each row of X, one column for each row of `dual_coef`."""
        return self._reduce(X, self.scores_of, n_jobs)

    def scores_of(self, kernel: Array) -> Array:
        """Return f, given rows' kernel values."""
        return (
            kernel @ self.dual_coef.T.astype(kernel.dtype, copy=False) + self.intercept
        )

    def familiarities(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return the best class's lead, times the nearness of a vector in reach.

        The first is low between the classes, the second beyond them.
        """

        def familiarity(kernel: Array) -> Array:
            scores = class_scores(self.scores_of(kernel))
            if self.reach is not None:
                kernel *= self.reach
            nearness = kernel.max(axis=1, initial=0).astype(np.float64)
            if self.is_present is not None:
                scores = scores[:, self.is_present]
            lead = scores.max(axis=1) - scores.mean(axis=1)
            return lead * nearness**NEARNESS_POWER

        values = self._reduce(X, familiarity, n_jobs)
        return values * (row_norms(X) > 0) if self.is_spherical else values

    def with_offsets(self, offsets: Array) -> "Expansion":
        """Add these to the classes' logits, through the intercept."""
        offsets = offsets - offsets.mean() if len(offsets) > 2 else np.diff(offsets) / 2
        shifts = offsets / self.calibration.sharpness.mean()
        return replace(self, intercept=self.intercept + shifts)

    def kernel(self, dtype: np.dtype) -> KernelAt:
        """Return the kernel for coordinates of this type."""
        if dtype not in self._kernels:
            self._kernels[dtype] = KernelAt(
                self.support_vectors, self.metric, self.gamma, dtype
            )
        return self._kernels[dtype]

    def to_record(self) -> Record:
        """Return the predictor record of doc/storage.rst."""
        return {
            "metric": self.metric.to_record(),
            "support_vectors": [pack_matrix(block) for block in self.blocks],
            "is_sparse": self.is_sparse,
            "gamma": self.gamma,
            "dual_coef": self.dual_coef,
            "intercept": self.intercept,
            "reach": self.reach,
            "is_present": self.is_present,
            "is_spherical": self.is_spherical,
            "sharpness": self.calibration.sharpness,
            "doubt": self.calibration.floor,
            "C": self.C,
            "C_graph": self.C_graph,
            "n_iter": self.n_iter,
        }

    @classmethod
    def from_record(cls, record: Record) -> "Expansion":
        """Undo `to_record`."""
        return cls(
            tuple(map(unpack_matrix, record["support_vectors"])),
            record["is_sparse"],
            record["dual_coef"],
            record["intercept"],
            Calibration(record["sharpness"], record["doubt"]),
            record["gamma"],
            record["C"],
            record["C_graph"],
            record["n_iter"],
            Metric.from_record(record["metric"]),
            record["reach"],
            record["is_present"],
            record["is_spherical"],
        )

    def _reduce(
        self, X: Matrix, function: Callable[[Array], Array], n_jobs: int | None
    ) -> Array:
        """Apply the function to the kernel values of each block of rows."""
        kernel, coordinates = self.kernel(X.dtype), self.metric.coordinates
        blocks = kernel.distances.blocks(X, X.shape[0])
        if len(blocks) == 1:  # slicing a sparse row costs as much as predicting it
            return function(kernel(coordinates(X)))
        results = map_blocks(
            lambda b: function(kernel(coordinates(X[b]))), blocks, n_jobs
        )
        first = next(results)
        values = np.empty((X.shape[0], *first.shape[1:]))
        for block, result in zip(blocks, chain([first], results), strict=True):
            values[block] = result
        return values

    @cached_property
    def _kernels(self) -> dict[np.dtype, KernelAt]:
        """By input dtype. Building one costs more than predicting a few rows."""
        return {}


def signs(codes: Array, n_classes: int) -> Array:
    """Return the one-against-rest targets, +1 or -1, in one column for two classes."""
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(codes[:, np.newaxis] == columns, 1.0, -1.0)
