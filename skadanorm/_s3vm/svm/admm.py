"""The hinge-loss SVM over a fixed set of kernels, by ADMM.

For each column of signs y, with f = design @ coef, it minimises

    coef' quadratic coef / 2 - linear' coef + sum_i costs_i max(0, 1 - y_i f_i).

The hinge's corner may be rounded into a parabola, as in Huber's loss.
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
TOLERANCES = (0.01, 0.05)
# The penalty is reconsidered this often, and changed if it is off by this factor.
REBALANCE_EVERY = 5
REBALANCE_FACTOR = 2.5


@dataclass(frozen=True)
class Design:
    """The rows' kernel values and a 1 for the intercept, and their hinges' costs."""

    blocks: Callable[[], Iterator[tuple[slice, Array]]]  # each with its place
    costs: Array  # a column
    rounding: float = 0  # the range of margins, below 1, in which the loss is quadratic

    @cached_property
    def gram(self) -> Array:
        """The sum of the rows' outer products, weighted by their costs."""
        scaled = (block * np.sqrt(self.costs[rows]) for rows, block in self.blocks())
        return np.asarray(sum(block.T @ block for block in scaled))

    def costlier(self, factor: float) -> "Design":
        """Multiply the costs, without reading the blocks again."""
        design = Design(self.blocks, self.costs * factor, self.rounding)
        vars(design)["gram"] = self.gram * factor
        return design


@dataclass(frozen=True)
class Solution:
    """The minimiser, with one column for each column of signs."""

    coef: Array
    scores: Array  # of the rows
    duals: Array  # over the rows' costs; 0 outside the margin
    n_iter: int
    converged: bool


def solve_hinge(
    design: Design,
    quadratic: Array,
    linear: Array | float,
    signs: Array,
    multipliers: Array,
    max_iter: int,
    slack: float = 1,
) -> Solution:
    """Alternate a least-squares fit to wished-for margins with the hinge's step.

    `multipliers` of the costs are shaped like the signs, and 0 holds a row out. `slack`
    multiplies the tolerances.
    """
    costs, margins = design.costs, (multipliers > 0).astype(np.float64)
    duals, scores = np.zeros_like(margins), np.empty_like(margins)
    penalty, factor, n_iter, converged = START_PENALTY, None, 0, False

    def pull(rows: slice, block: Array) -> Array:
        return (
            (penalty * margins[rows] + duals[rows]) * signs[rows] * costs[rows]
        ).T @ block

    while n_iter < max_iter and not converged:
        n_iter += 1
        if factor is None:
            factor = _factorize(quadratic + penalty * design.gram)
            pulls = sum(pull(*block) for block in design.blocks())
        coef = cho_solve(factor, linear + np.transpose(pulls), check_finite=False)
        pulls, squares = 0, np.zeros(3)
        for rows, block in design.blocks():  # each is read twice while it is cached
            fitted = signs[rows] * np.matmul(block, coef, out=scores[rows])
            wished = RELAXATION * fitted + (1 - RELAXATION) * margins[rows]
            wished -= duals[rows] / penalty
            ramp = multipliers[rows] / penalty + design.rounding + 1e-300
            duals[rows] = multipliers[rows] * (np.clip(1 - wished, 0, ramp) / ramp)
            wished += duals[rows] / penalty
            changes = fitted - wished, wished - margins[rows], duals[rows]
            squares += [np.vdot(change * costs[rows], change) for change in changes]
            margins[rows] = wished
            pulls += pull(rows, block)
        mismatch, movement, size = np.sqrt(squares / (costs.sum() * coef.shape[1] or 1))
        # With no row active, the duals give no scale: movement counts as it is.
        movement *= penalty / size if size else 1
        primal, dual = mismatch / TOLERANCES[0], movement / TOLERANCES[1]
        converged = bool(max(primal, dual) < slack)
        change = np.sqrt((primal + 1e-9) / (dual + 1e-9)).clip(0.1, 10)
        if n_iter % REBALANCE_EVERY == 0 and max(change, 1 / change) > REBALANCE_FACTOR:
            penalty, factor = penalty * change, None
    return Solution(coef, scores, duals, n_iter, converged)


def _factorize(matrix: Array) -> tuple[Array, bool]:
    # Outweighs the rounding in a Gram matrix of nearly dependent kernels.
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-14 * len(matrix)
    return cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
