"""The final SVM: within the budgets, true to every label, guided by the teacher."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve

from skadanorm._base.typing import Array
from skadanorm._s3vm.expansion import signs
from skadanorm._s3vm.metric.distances import LARGEST_EXPONENT, Distances
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows
from skadanorm._s3vm.spectral.hinge import (
    Design,
    HingeProblem,
    HingeSolution,
    solve_hinge,
)

CACHE_BYTES = 200 * 2**20  # of the labeled rows' kernel values; the rest is recomputed
BASIS_JITTER = 1e-7  # wide kernels are nearly dependent
N_FOLDS = 5
MOST_SCORES = 150_000  # examples times classes times folds: bounds cross-validation
ENOUGH_HELD_OUT = 1000  # to choose and calibrate on; further folds are skipped


@dataclass(frozen=True)
class Examples:
    """Labeled rows, or clusters of them, whose weights are their hinges' costs."""

    rows: Rows
    spreads: Array
    n_classes: int

    def take(self, which: Array) -> "Examples":
        """Return some of the examples."""
        return Examples(self.rows.take(which), self.spreads[which], self.n_classes)

    def times(self, factors: Array | float) -> "Examples":
        """Return the examples with their costs multiplied."""
        return replace(
            self, rows=replace(self.rows, weights=self.rows.weights * factors)
        )


@dataclass(frozen=True)
class Guidance:
    """Scores that the first basis clusters should get, and the cost of missing each."""

    scores: Array
    weights: Array


@dataclass(frozen=True)
class Student:
    """The SVM's problem, but for its examples."""

    basis: Prototypes
    guidance: Guidance | None
    gamma: float
    max_iter: int

    def train(self, examples: Examples) -> HingeSolution:
        """Fit the SVM. The last coefficient is the intercept."""
        return self._solve(
            examples, np.zeros((len(examples.rows), 1), bool), np.ones(1)
        )

    def cross_validate(
        self, examples: Examples, multipliers: Array
    ) -> tuple[Array, Array]:
        """Return the positions of held-out examples, and their scores.

        The scores are shaped (multipliers of the costs, examples, outputs).
        """
        n_scores = len(examples.rows) * examples.n_classes
        folds = _folds(examples.rows.codes)[:, : max(MOST_SCORES // n_scores, 1)]
        n_folds = folds.shape[1]
        solution = self._solve(
            examples, np.tile(folds, len(multipliers)), multipliers.repeat(n_folds)
        )
        scores = solution.scores.reshape(len(folds), len(multipliers), n_folds, -1)
        tested, fold = np.nonzero(folds)
        return tested, scores[tested, :, fold].swapaxes(0, 1)

    def _solve(
        self, examples: Examples, held_out: Array, multipliers: Array
    ) -> HingeSolution:
        """Solve one SVM for each column of `held_out`, all with one factorisation."""
        basis, rows = self.basis, examples.rows
        to_centers, kernel = _basis_kernel(basis, self.gamma)
        targets = signs(rows.codes, examples.n_classes)
        quadratic = np.pad(kernel, (0, 1))  # the intercept is free
        linear = np.zeros((len(basis) + 1, targets.shape[1]))
        if self.guidance is not None:
            roots = np.sqrt(self.guidance.weights)[:, np.newaxis]
            guided = slice(len(roots))
            design = roots * _with_intercept(
                kernel[guided], self.gamma * basis.spreads[guided]
            )
            quadratic += design.T @ design
            linear = design.T @ (roots * self.guidance.scores)
        problem = HingeProblem(
            _cached_design(to_centers, rows, self.gamma * examples.spreads),
            quadratic,
            np.tile(linear, len(multipliers)),
            np.tile(targets, len(multipliers)),
            rows.weights,
            held_out.repeat(targets.shape[1], axis=1),
            multipliers.repeat(targets.shape[1]),
        )
        return solve_hinge(problem, self.max_iter)


def project(basis: Prototypes, dual_coef: Array, kept: Array, gamma: float) -> Array:
    """Return the nearest function, in the kernel's norm, on part of the basis."""
    _, kernel = _basis_kernel(basis, gamma)
    return solve(
        kernel[np.ix_(kept, kept)], kernel[kept] @ dual_coef.T, assume_a="pos"
    ).T


def _basis_kernel(basis: Prototypes, gamma: float) -> tuple[Distances, Array]:
    to_centers = Distances(basis.centers, gamma, np.dtype(np.float64))
    kernel = to_centers.kernel(basis.centers)
    np.fill_diagonal(kernel, 1 + BASIS_JITTER)
    return to_centers, kernel


def _with_intercept(kernel: Array, exponents: Array) -> Array:
    """Average the kernel over each cluster's rows, to first order, and append a 1."""
    design = np.ones((kernel.shape[0], kernel.shape[1] + 1))
    damping = np.exp(-np.minimum(exponents, LARGEST_EXPONENT))
    np.multiply(kernel, damping[:, np.newaxis], out=design[:, :-1])
    return design


def _cached_design(to_centers: Distances, rows: Rows, exponents: Array) -> Design:
    blocks = to_centers.blocks(rows.X, len(rows))
    cache: dict[int, Array] = {}

    def design() -> Iterator[tuple[slice, Array]]:
        for number, block in enumerate(blocks):
            values = cache.get(number)
            if values is None:
                kernel = to_centers.kernel(rows.take(block).features())
                values = _with_intercept(kernel, exponents[block])
                if (number + 1) * values.nbytes <= CACHE_BYTES:
                    cache[number] = values
            yield block, values

    return design


def _folds(codes: Array) -> Array:
    """Flag the rows of stratified folds. A class's only row is never held out."""
    fold = np.empty(len(codes), np.int64)
    fold[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % N_FOLDS
    fold[np.bincount(codes)[codes] == 1] = -1
    n_needed = -(-ENOUGH_HELD_OUT * N_FOLDS // len(codes))
    return fold[:, np.newaxis] == np.arange(min(N_FOLDS, n_needed))
