"""The fitted model of both solvers: a sum of kernels, and its probabilities."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.calibration import Calibration
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import in_layout, stack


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
    # The coefficients of `score_samples`; without them it is the largest score.
    familiarity: Array | None = None

    @cached_property
    def support_vectors(self) -> Matrix:
        """The centres of the kernels, in the metric's coordinates."""
        return in_layout(stack(*self.blocks), self.is_sparse)

    def scores(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return f for each row of X, one column for each row of `dual_coef`."""
        scores = self._sums(X, self.dual_coef, n_jobs)
        scores += self.intercept
        return scores

    def familiarities(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return how like the labeled classes each row is; 0 far from all of them."""
        if self.familiarity is not None:
            return self._sums(X, self.familiarity[np.newaxis], n_jobs)[:, 0]
        # Centred, so that what all classes share does not count.
        coef = self.dual_coef
        if len(coef) == 1:
            return np.abs(self._sums(X, coef, n_jobs)[:, 0])
        return self._sums(X, coef - coef.mean(axis=0), n_jobs).max(axis=1)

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
            "familiarity": self.familiarity,
            "sharpness": self.calibration.sharpness,
            "doubt": self.calibration.doubt,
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
            record["familiarity"],
        )

    def _sums(self, X: Matrix, coef: Array, n_jobs: int | None) -> Array:
        kernel, coordinates = self.kernel(X.dtype), self.metric.coordinates
        coef = np.asarray(coef.T, kernel.distances.dtype)
        blocks = kernel.distances.blocks(X, X.shape[0])
        if len(blocks) == 1:  # slicing a sparse row costs as much as predicting it
            return np.asarray(kernel(coordinates(X)) @ coef, np.float64)
        sums = np.empty((X.shape[0], coef.shape[1]))
        results = map_blocks(lambda b: kernel(coordinates(X[b])) @ coef, blocks, n_jobs)
        for block, result in zip(blocks, results, strict=True):
            sums[block] = result
        return sums

    @cached_property
    def _kernels(self) -> dict[np.dtype, KernelAt]:
        """By input dtype. Building one costs more than predicting a few rows."""
        return {}


def signs(codes: Array, n_classes: int) -> Array:
    """Return the one-against-rest targets, +1 or -1, in one column for two classes."""
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(codes[:, np.newaxis] == columns, 1.0, -1.0)
