"""The fitted model of both solvers: a sum of RBF kernels, and its probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skadanorm._base.persistence import stored_as
from skadanorm._base.threads import map_blocks
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.calibration import Calibration
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.sketch.prototypes import stack


@stored_as("s3vm.expansion")
@dataclass(frozen=True)
class Expansion:
    """f(x) = sum_b dual_coef_b exp(-gamma |x - support_vectors_b|^2) + intercept."""

    # Split anywhere. The parts are often a sketch's arrays, which a pickle holds once.
    first_vectors: Matrix
    other_vectors: Matrix
    dual_coef: Array  # one row for two classes, else one a class
    intercept: Array
    calibration: Calibration
    gamma: float
    C: float
    C_graph: float
    n_iter: int

    @cached_property
    def support_vectors(self) -> Matrix:
        """The centres of the kernels."""
        return stack(self.first_vectors, self.other_vectors)

    def scores(self, X: Matrix, n_jobs: int | None) -> Array:
        """Return f for each row of X, one column for each row of `dual_coef`."""
        to_centers = self._distances.get(X.dtype)
        if to_centers is None:
            to_centers = Distances(self.support_vectors, self.gamma, X.dtype)
            self._distances[X.dtype] = to_centers
        coef = self.dual_coef.T.astype(to_centers.dtype, order="C")
        blocks = to_centers.blocks(X, X.shape[0])
        sums = map_blocks(
            lambda block: to_centers.kernel(X[block]) @ coef, blocks, n_jobs
        )
        scores = np.empty((X.shape[0], len(self.intercept)))
        for block, block_sums in zip(blocks, sums, strict=True):
            np.add(block_sums, self.intercept, out=scores[block])
        return scores

    @cached_property
    def _distances(self) -> dict[np.dtype, Distances]:
        """By input dtype. Building one costs more than predicting a few rows."""
        return {}


def signs(codes: Array, n_classes: int) -> Array:
    """Return the one-against-rest targets, +1 or -1, in one column for two classes."""
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(codes[:, np.newaxis] == columns, 1.0, -1.0)
