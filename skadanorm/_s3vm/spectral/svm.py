"""The third stage: an SVM within the budgets, guided by the posterior's scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve

from skadanorm._base.typing import Array
from skadanorm._s3vm.expansion import signs
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows
from skadanorm._s3vm.spectral.admm import (
    Design,
    HingeProblem,
    HingeSolution,
    solve_hinge,
)

CACHE_BYTES = 200 * 2**20  # of the labeled rows' kernel values; the rest is recomputed
JITTER = 1e-7  # wide kernels are nearly dependent


@dataclass(frozen=True)
class Guidance:
    """Scores that the first vectors' rows should get, and the cost of missing each."""

    scores: Array
    weights: Array


@dataclass(frozen=True)
class SVM:
    """The SVM's problem, but for its examples, whose weights are the hinges' costs."""

    vectors: Prototypes
    metric: Metric
    gamma: float
    n_classes: int
    max_iter: int

    def train(self, examples: Rows, guidance: Guidance | None) -> HingeSolution:
        """Fit the SVM. The last coefficient is the intercept."""
        nothing = np.zeros((len(examples), 1), bool)
        return self.train_many(examples, nothing, np.ones(1), guidance)

    def train_many(
        self,
        examples: Rows,
        held_out: Array,
        multipliers: Array,
        guidance: Guidance | None = None,
    ) -> HingeSolution:
        """Solve one SVM for each column of `held_out`, all with one factorisation."""
        targets = signs(examples.codes, self.n_classes)
        quadratic = np.pad(self.gram, (0, 1))  # the intercept is free
        linear = np.zeros((len(quadratic), targets.shape[1]))
        if guidance is not None:
            roots = np.sqrt(guidance.weights)[:, np.newaxis]
            guided = self.vectors.take(slice(len(roots)))
            design = roots * _with_ones(self.kernel(guided.centers, guided.spreads))
            quadratic += design.T @ design
            linear = design.T @ (roots * guidance.scores)
        problem = HingeProblem(
            self._design(examples),
            quadratic,
            np.tile(linear, len(multipliers)),
            np.tile(targets, len(multipliers)),
            examples.weights,
            held_out.repeat(targets.shape[1], axis=1),
            multipliers.repeat(targets.shape[1]),
        )
        return solve_hinge(problem, self.max_iter)

    def project(self, dual_coef: Array, kept: Array) -> Array:
        """Return the nearest function, in the kernel's norm, on some of the vectors."""
        among_kept, to_all = self.gram[np.ix_(kept, kept)], self.gram[kept]
        return solve(among_kept, to_all @ dual_coef.T, assume_a="pos").T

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

    def _design(self, rows: Rows) -> Design:
        blocks = self.kernel.distances.blocks(rows.X, len(rows))
        cache: dict[int, Array] = {}

        def design() -> Iterator[tuple[slice, Array]]:
            for number, block in enumerate(blocks):
                values = cache.get(number)
                if values is None:
                    values = _with_ones(self.kernel(rows.take(block).features()))
                    if (number + 1) * values.nbytes <= CACHE_BYTES:
                        cache[number] = values
                yield block, values

        return design


def _with_ones(kernel: Array) -> Array:
    return np.pad(kernel, ((0, 0), (0, 1)), constant_values=1)
