"""The third stage: an SVM within the budgets, guided by the posterior's scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.model.expansion import signs
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows
from skadanorm._s3vm.spectral.admm import (
    Design,
    HingeProblem,
    HingeSolution,
    solve_hinge,
)

CACHE_BYTES = 200 * 2**20  # of the labeled rows' kernel values; the rest is recomputed
JITTER = 1e-7  # wide kernels are nearly dependent
HELD_OUT_SLACK = 2  # scores that only calibrate need less precision


@dataclass(frozen=True)
class Guidance:
    """Mean scores that some prototypes should get, and the cost of missing each."""

    points: Prototypes
    scores: Array
    weights: Array


@dataclass(frozen=True)
class SVM:
    """Kernels at fixed vectors, and examples whose weights are the hinges' costs."""

    vectors: Prototypes
    metric: Metric
    gamma: float
    examples: Rows
    n_classes: int
    max_iter: int

    def train(self, multiplier: float, guidance: Guidance | None) -> HingeSolution:
        """Fit the SVM, its costs multiplied. The last coefficient is the intercept."""
        targets = signs(self.examples.codes, self.n_classes)
        quadratic = np.pad(self.gram, (0, 1))  # the intercept is free
        linear = np.zeros((len(quadratic), targets.shape[1]))
        if guidance is not None:
            roots, points = np.sqrt(guidance.weights)[:, np.newaxis], guidance.points
            design = roots * _with_ones(self.kernel(points.centers, points.spreads))
            quadratic += design.T @ design
            linear = design.T @ (roots * guidance.scores)
        problem = HingeProblem(
            self._design,
            quadratic / multiplier,
            linear / multiplier,
            targets,
            np.broadcast_to(1.0, targets.shape),
        )
        return solve_hinge(problem, self.max_iter)

    def scores_of_many(self, multipliers: Array) -> Array:
        """Fit one unguided SVM for each column of multipliers of the examples' costs.

        Return their scores, shaped (examples, SVMs, outputs).
        """
        targets = signs(self.examples.codes, self.n_classes)
        tiled = np.tile(targets, multipliers.shape[1])
        problem = HingeProblem(
            self._design,
            np.pad(self.gram, (0, 1)),
            np.zeros((1, 1)),
            tiled,
            multipliers.repeat(targets.shape[1], axis=1),
        )
        scores = solve_hinge(problem, self.max_iter, HELD_OUT_SLACK).scores
        return scores.reshape(*multipliers.shape, -1)

    def project(self, dual_coef: Array, kept: Array) -> Array:
        """Return the nearest function, in the kernel's norm, on some of the vectors."""
        factor = cho_factor(self.gram[np.ix_(kept, kept)])
        return cho_solve(factor, self.gram[kept] @ dual_coef.T).T

    @cached_property
    def kernel(self) -> KernelAt:
        """The kernel between rows and the vectors."""
        return KernelAt(self.vectors.centers, self.metric, self.gamma, np.float64)

    @cached_property
    def gram(self) -> Array:
        """The kernel between the vectors."""
        gram = self.kernel(self.vectors.centers)
        np.fill_diagonal(gram, self.metric.profile(np.zeros(1)) + JITTER)
        return gram

    @cached_property
    def _design(self) -> Design:
        rows, kernel = self.examples, self.kernel
        places = kernel.distances.blocks(rows.X, len(rows))
        cache: dict[int, Array] = {}

        def blocks() -> Iterator[tuple[slice, Array]]:
            for number, place in enumerate(places):
                values = cache.get(number)
                if values is None:
                    values = _with_ones(kernel(rows.take(place).features()))
                    if (number + 1) * values.nbytes <= CACHE_BYTES:
                        cache[number] = values
                yield place, values

        return Design(blocks, rows.weights)


def _with_ones(kernel: Array) -> Array:
    return np.pad(kernel, ((0, 0), (0, 1)), constant_values=1)
