"""An SVM within the budgets, which a posterior's scores may guide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from warnings import warn

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.typing import Array
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.model.calibration import Calibration
from skadanorm._s3vm.model.expansion import Expansion, signs
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.spectral.admm import (
    Design,
    HingeProblem,
    HingeSolution,
    solve_hinge,
)
from skadanorm._s3vm.spectral.problem import Problem

DEFAULT_MAX_ITER = 500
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

    unlabeled: Prototypes
    labeled: Prototypes
    metric: Metric
    gamma: float
    examples: Rows
    n_classes: int
    max_iter: int
    C: float  # which the costs include

    @classmethod
    def of(
        cls, problem: Problem, metric: Metric, gamma: float, C: float, examples: Rows
    ) -> "SVM":
        """Return the SVM over the sketch's prototypes."""
        labeled, budget = problem.labeled, problem.settings.budget_labeled
        if budget is not None and len(labeled) > budget:  # classes then share vectors
            labeled = merge_down(replace(labeled, codes=0 * labeled.codes), budget)
        costs = C * examples.weights * problem.class_factors[examples.codes]
        examples = replace(examples, weights=costs)
        limits = problem.n_classes, problem.settings.max_iter or DEFAULT_MAX_ITER
        return cls(problem.unlabeled, labeled, metric, gamma, examples, *limits, C)

    def times(self, multiplier: float) -> "SVM":
        """Return the SVM with a multiple of C."""
        if multiplier == 1:
            return self  # with the kernel values that it has cached
        examples = replace(self.examples, weights=multiplier * self.examples.weights)
        return replace(self, examples=examples, C=multiplier * self.C)

    def train(self, guidance: Guidance | None) -> HingeSolution:
        """Fit the SVM. The last coefficient is the intercept."""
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
            quadratic,
            linear,
            targets,
            np.broadcast_to(1.0, targets.shape),
        )
        solution = solve_hinge(problem, self.max_iter)
        if not solution.converged:
            warn(
                f"The SVM solver stopped after {self.max_iter} iterations, short of "
                "convergence. Raise max_iter, or lower C.",
                ConvergenceWarning,
            )
        return solution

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

    def expansion(self, solution: HingeSolution, calibration: Calibration) -> Expansion:
        """Return the function of a solution."""
        return Expansion(
            (self.unlabeled.centers, self.labeled.centers),
            sp.issparse(self.vectors.centers),
            solution.coef[:-1].T.copy(),
            solution.coef[-1].copy(),
            calibration,
            self.gamma,
            self.C,
            0.0,
            solution.n_iter,
            self.metric,
        )

    def on_support(self, expansion: Expansion, solution: HingeSolution) -> Expansion:
        """Return the nearest function on the vectors of the examples that bind.

        The vectors must be the examples, in any order.
        """
        kernel = np.vstack([block[:, :-1] for _, block in self._design.blocks()])
        kept = np.unique(kernel[solution.activity.max(axis=1) > 0].argmax(axis=1))
        if len(kept) == 0:
            return expansion
        factor = cho_factor(self.gram[np.ix_(kept, kept)])
        return replace(
            expansion,
            blocks=(self.unlabeled.centers, self.labeled.centers[kept]),
            dual_coef=cho_solve(factor, self.gram[kept] @ expansion.dual_coef.T).T,
        )

    @cached_property
    def vectors(self) -> Prototypes:
        """The centres of the kernels."""
        return concatenate(self.unlabeled, self.labeled)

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
