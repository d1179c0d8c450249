"""The hinge-loss SVM over a fixed basis of kernels, by ADMM.

For each column of signs y, with f = design @ coef, it minimises

    coef' quadratic coef / 2 - linear' coef + sum_i costs_i max(0, 1 - y_i f_i).

All columns share one factorisation, so an iteration is two matrix products.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from skadanorm._base.typing import Array

RELAXATION = 1.6  # the customary over-relaxation
START_PENALTY = 0.1
# Root-mean-square residuals to stop at: in margins, and relative to the duals.
TOLERANCES = np.array([0.01, 0.05])
# The penalty is reconsidered this often, and changed if it is off by this factor.
REBALANCE_EVERY = 5
REBALANCE_FACTOR = 2.5

# Yields the design matrix in blocks of rows, each with its place.
Design = Callable[[], Iterator[tuple[slice, Array]]]


@dataclass(frozen=True)
class HingeProblem:
    """The terms of the objective, and for each column the rows that it leaves out."""

    design: Design
    quadratic: Array
    linear: Array
    signs: Array
    costs: Array
    held_out: Array  # boolean, shaped like signs
    multipliers: Array  # of the costs, one a column


@dataclass(frozen=True)
class HingeSolution:
    """The minimiser, one column for each column of signs."""

    coef: Array
    scores: Array  # of the rows
    activity: Array  # each row's dual variable over its cost; 0 outside the margin
    n_iter: int
    converged: bool


def solve_hinge(problem: HingeProblem, max_iter: int) -> HingeSolution:
    """Alternate a least-squares fit to wished-for margins with the hinge's step."""
    iterate = _Iterate(problem)
    penalty, factor, n_iter, converged = START_PENALTY, None, 0, False
    while n_iter < max_iter and not converged:
        n_iter += 1
        if factor is None:
            factor = _factorize(problem.quadratic + penalty * iterate.gram)
        right = problem.linear + penalty * iterate.pulls + iterate.forces
        coef = cho_solve(factor, right, check_finite=False)
        primal, dual = iterate.sweep(coef, penalty) / TOLERANCES
        converged = bool(max(primal, dual) < 1)
        if n_iter % REBALANCE_EVERY == 0:
            change = np.sqrt((primal + 1e-9) / (dual + 1e-9)).clip(0.1, 10)
            if not 1 / REBALANCE_FACTOR < change < REBALANCE_FACTOR:
                penalty, factor = penalty * change, None
    return HingeSolution(coef, iterate.scores, iterate.activity, n_iter, converged)


class _Iterate:
    """The rows' variables, and their sums over the design: one pass updates both."""

    def __init__(self, problem: HingeProblem) -> None:
        self.problem = problem
        self.margins = np.where(problem.held_out, 0.0, 1.0)
        self.activity = np.zeros_like(self.margins)
        self.scores = np.empty_like(self.margins)
        self.gram = np.zeros_like(problem.quadratic)
        self.pulls = np.zeros_like(problem.linear)
        self.forces = np.zeros_like(problem.linear)
        for rows, block in problem.design():
            roots = np.sqrt(problem.costs[rows, np.newaxis])
            scaled = block * roots
            self.gram += scaled.T @ scaled
            self.pulls += scaled.T @ (roots * problem.signs[rows] * self.margins[rows])

    def sweep(self, coef: Array, penalty: float) -> Array:
        """Take the hinge's proximal step; return the primal and dual residuals."""
        sums, squares = np.zeros((2 * coef.shape[1], len(coef))), np.zeros(3)
        for rows, block in self.problem.design():
            signs, costs = self.problem.signs[rows], self.problem.costs[rows]
            self.scores[rows] = block @ coef
            fitted, before = signs * self.scores[rows], self.margins[rows]
            wished = RELAXATION * fitted + (1 - RELAXATION) * before
            wished -= self.activity[rows] / penalty
            ceilings = ~self.problem.held_out[rows] * self.problem.multipliers
            activity = np.clip(penalty * (1 - wished), 0, ceilings)
            margins = wished + activity / penalty
            changes = np.stack([fitted - margins, margins - before, activity])
            squares += (changes**2).mean(axis=2) @ costs
            self.margins[rows], self.activity[rows] = margins, activity
            signed = costs[:, np.newaxis] * signs
            sums += np.hstack([signed * margins, signed * activity]).T @ block
        self.pulls, self.forces = np.hsplit(sums.T, 2)
        mismatch, movement, size = np.sqrt(squares / self.problem.costs.sum())
        # With no row active, the duals give no scale: movement counts as it is.
        return np.array([mismatch, penalty * movement / size if size else movement])


def _factorize(matrix: Array) -> tuple[Array, bool]:
    # Outweighs the rounding in a Gram matrix of nearly dependent kernels.
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-14 * len(matrix)
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
