"""The final SVM: within the budgets, true to every label, guided by the teacher."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from skadanorm._s3vm.clusters import Clusters, Rows
from skadanorm._s3vm.distances import LARGEST_EXPONENT, Ruler
from skadanorm._s3vm.expansion import signs
from skadanorm._s3vm.spectral.hinge import Design, HingeProblem, solve_hinge
from skadanorm._typing import Array

CACHE_BYTES = 200 * 2**20  # of the labeled rows' kernel values; the rest is recomputed
BASIS_JITTER = 1e-7  # wide kernels are nearly dependent
N_FOLDS = 5
ENOUGH_HELD_OUT = 400  # to calibrate on; further folds are skipped


@dataclass(frozen=True)
class Examples:
    """Labeled rows, or clusters of them, whose weights are their hinges' costs."""

    rows: Rows
    spreads: Array
    n_classes: int


@dataclass(frozen=True)
class Guidance:
    """Scores that the first basis clusters should get, and the cost of missing each."""

    scores: Array
    weights: Array


@dataclass(frozen=True)
class Student:
    """A fitted SVM, and scores that some examples got when they were held out."""

    dual_coef: Array
    intercept: Array
    is_support: Array  # a flag for each example
    held_out: Array  # positions among the examples
    held_out_scores: Array
    n_iter: int
    converged: bool


def train_student(
    basis: Clusters,
    examples: Examples,
    guidance: Guidance | None,
    gamma: float,
    max_iter: int,
    cross_validate: bool,
) -> Student:
    """Fit the SVM over the basis, with the guidance as a squared loss."""
    rows = examples.rows
    ruler, kernel = _basis_kernel(basis, gamma)
    targets = signs(rows.codes, examples.n_classes)
    quadratic = np.pad(kernel, (0, 1))  # the intercept comes last, and is free
    linear = np.zeros((len(basis) + 1, targets.shape[1]))
    if guidance is not None:
        guided, roots = slice(len(guidance.weights)), np.sqrt(guidance.weights)[:, None]
        design = roots * _with_intercept(kernel[guided], gamma * basis.spreads[guided])
        quadratic += design.T @ design
        linear = design.T @ (roots * guidance.scores)

    # Each fold is a further set of columns in the same problem.
    folds = _folds(rows.codes) if cross_validate else []
    held_out = np.column_stack([np.zeros(len(rows), bool), *folds])
    problem = HingeProblem(
        _cached_design(ruler, rows, gamma * examples.spreads),
        quadratic,
        np.tile(linear, len(folds) + 1),
        np.tile(targets, len(folds) + 1),
        rows.weights,
        held_out.repeat(targets.shape[1], axis=1),
    )
    solution = solve_hinge(problem, max_iter)

    main = slice(targets.shape[1])
    tested, fold = np.nonzero(held_out)
    return Student(
        dual_coef=solution.coef[:-1, main].T.copy(),
        intercept=solution.coef[-1, main].copy(),
        is_support=solution.activity[:, main].max(axis=1) > 0,
        held_out=tested,
        held_out_scores=solution.scores.reshape(*held_out.shape, -1)[tested, fold],
        n_iter=solution.n_iter,
        converged=solution.converged,
    )


def project(basis: Clusters, dual_coef: Array, kept: Array, gamma: float) -> Array:
    """Return the nearest function, in the kernel's norm, on part of the basis."""
    _, kernel = _basis_kernel(basis, gamma)
    return solve(
        kernel[np.ix_(kept, kept)], kernel[kept] @ dual_coef.T, assume_a="pos"
    ).T


def _basis_kernel(basis: Clusters, gamma: float) -> tuple[Ruler, Array]:
    ruler = Ruler(basis.centers, gamma, np.dtype(np.float64))
    kernel = ruler.kernel(basis.centers)
    np.fill_diagonal(kernel, 1 + BASIS_JITTER)
    return ruler, kernel


def _with_intercept(kernel: Array, exponents: Array) -> Array:
    """Average the kernel over each cluster's rows, to first order, and append a 1."""
    design = np.ones((kernel.shape[0], kernel.shape[1] + 1))
    damping = np.exp(-np.minimum(exponents, LARGEST_EXPONENT))
    np.multiply(kernel, damping[:, np.newaxis], out=design[:, :-1])
    return design


def _cached_design(ruler: Ruler, rows: Rows, exponents: Array) -> Design:
    blocks = ruler.blocks(rows.X, len(rows))
    cache: dict[int, Array] = {}

    def design() -> Iterator[tuple[slice, Array]]:
        for number, block in enumerate(blocks):
            values = cache.get(number)
            if values is None:
                kernel = ruler.kernel(rows.take(block).features())
                values = _with_intercept(kernel, exponents[block])
                if (number + 1) * values.nbytes <= CACHE_BYTES:
                    cache[number] = values
            yield block, values

    return design


def _folds(codes: Array) -> list[Array]:
    """Flag the rows of stratified folds. A class's only row is never held out."""
    fold = np.empty(len(codes), np.int64)
    fold[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % N_FOLDS
    fold[np.bincount(codes)[codes] == 1] = -1
    n_needed = -(-ENOUGH_HELD_OUT * N_FOLDS // len(codes))
    return [fold == number for number in range(min(N_FOLDS, n_needed))]
