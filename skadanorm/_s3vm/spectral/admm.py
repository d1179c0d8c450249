"""The hinge-loss SVM over a fixed set of kernels, by ADMM.

For each column of signs y, with f = design @ coef, it minimises

    coef' quadratic coef / 2 - linear' coef + sum_i costs_i max(0, 1 - y_i f_i).

All columns share one factorisation, so an iteration is three matrix products.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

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
# An iteration reads this many rows twice, while they are still in the cache.
ROWS_AT_ONCE = 128


@dataclass(frozen=True)
class Design:
    """The rows' kernel values and a 1 for the intercept, and their hinges' costs."""

    blocks: Callable[[], Iterator[tuple[slice, Array]]]  # each with its place
    costs: Array

    @cached_property
    def gram(self) -> Array:
        """The sum of the rows' outer products, weighted by their costs."""
        scaled = (
            block * np.sqrt(self.costs[rows, np.newaxis])
            for rows, block in self.blocks()
        )
        return np.asarray(sum(block.T @ block for block in scaled))

    def pieces(self) -> Iterator[tuple[slice, Array]]:
        """Yield the blocks in small parts."""
        for rows, block in self.blocks():
            for start in range(0, len(block), ROWS_AT_ONCE):
                piece, first = block[start : start + ROWS_AT_ONCE], rows.start + start
                yield slice(first, first + len(piece)), piece


@dataclass(frozen=True)
class HingeProblem:
    """The terms of the objective."""

    design: Design
    quadratic: Array
    linear: Array
    signs: Array
    multipliers: Array  # of the costs, shaped like signs; 0 holds a row out


@dataclass(frozen=True)
class HingeSolution:
    """The minimiser, one column for each column of signs."""

    coef: Array
    scores: Array  # of the rows
    activity: Array  # each row's dual variable over its cost; 0 outside the margin
    n_iter: int
    converged: bool


def solve_hinge(
    problem: HingeProblem, max_iter: int, slack: float = 1
) -> HingeSolution:
    """Alternate a least-squares fit to wished-for margins with the hinge's step.

    `slack` multiplies the tolerances.
    """
    iterate = _Iterate(problem)
    penalty, factor, n_iter, converged = START_PENALTY, None, 0, False
    while n_iter < max_iter and not converged:
        n_iter += 1
        if factor is None:
            factor = _factorize(problem.quadratic + penalty * problem.design.gram)
            pulls = iterate.pulls(penalty)
        coef = cho_solve(factor, problem.linear + pulls, check_finite=False)
        pulls, residuals = iterate.sweep(coef, penalty)
        primal, dual = residuals / TOLERANCES
        converged = bool(max(primal, dual) < slack)
        if n_iter % REBALANCE_EVERY == 0:
            change = np.sqrt((primal + 1e-9) / (dual + 1e-9)).clip(0.1, 10)
            if not 1 / REBALANCE_FACTOR < change < REBALANCE_FACTOR:
                penalty, factor = penalty * change, None
    return HingeSolution(coef, iterate.scores, iterate.activity, n_iter, converged)


class _Iterate:
    """The rows' variables: the margins wished for, and the duals."""

    def __init__(self, problem: HingeProblem) -> None:
        self.problem = problem
        self.margins = (problem.multipliers > 0).astype(np.float64)
        self.activity = np.zeros_like(self.margins)
        self.scores = np.empty_like(self.margins)

    def pulls(self, penalty: float) -> Array:
        """Return the rows' part of the least-squares fit's right-hand side."""
        blocks = self.problem.design.blocks()
        return np.asarray(sum(self._pull(*block, penalty) for block in blocks)).T

    def sweep(self, coef: Array, penalty: float) -> tuple[Array, Array]:
        """Take the hinge's proximal step; return the new pulls, and both residuals."""
        problem, costs = self.problem, self.problem.design.costs
        pulls, squares = np.zeros(coef.shape[::-1]), np.zeros(3)
        for rows, piece in problem.design.pieces():
            np.matmul(piece, coef, out=self.scores[rows])
            fitted, before = problem.signs[rows] * self.scores[rows], self.margins[rows]
            wished = RELAXATION * fitted + (1 - RELAXATION) * before
            wished -= self.activity[rows] / penalty
            activity = np.maximum(penalty * (1 - wished), 0)
            np.minimum(activity, problem.multipliers[rows], out=activity)
            margins = wished + activity / penalty
            for at, change in enumerate([fitted - margins, margins - before, activity]):
                squares[at] += np.vdot(change * costs[rows, np.newaxis], change)
            self.margins[rows], self.activity[rows] = margins, activity
            pulls += self._pull(rows, piece, penalty)
        mismatch, movement, size = np.sqrt(squares / (costs.sum() * coef.shape[1]))
        # With no row active, the duals give no scale: movement counts as it is.
        dual = penalty * movement / size if size else movement
        return pulls.T, np.array([mismatch, dual])

    def _pull(self, rows: slice, block: Array, penalty: float) -> Array:
        forces = penalty * self.margins[rows] + self.activity[rows]
        forces *= self.problem.signs[rows]
        forces *= self.problem.design.costs[rows, np.newaxis]
        return forces.T @ block


def _factorize(matrix: Array) -> tuple[Array, bool]:
    # Outweighs the rounding in a Gram matrix of nearly dependent kernels.
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-14 * len(matrix)
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
