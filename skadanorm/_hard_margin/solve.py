"""The choice between the solvers, and what to do when one falls short."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skadanorm._hard_margin.certificate import HardMargin, not_separable
from skadanorm._hard_margin.pivoting import solve_by_pivoting
from skadanorm._hard_margin.problem import Problem
from skadanorm._typing import Array, Matrix

DEFAULT_TOL = 1e-6


def solve_hard_margin(
    X: Matrix,
    codes: Array,
    n_classes: int,
    *,
    fit_intercept: bool,
    tol: float = DEFAULT_TOL,
    rows: Array | None = None,
    start: tuple[Array, Array] | None = None,
) -> HardMargin:
    """Return a separator of `rows` whose margin is within a share `tol` of the best.

    `start` is a (coef, intercept) that tells which rows lie near the boundary. Raises
    NotSeparableError; warns if it separates the rows but cannot certify `tol`.
    """
    rows = np.arange(len(codes)) if rows is None else rows
    if np.count_nonzero(np.bincount(codes[rows])) < 2:
        raise ValueError("A margin needs at least two classes, but y holds one class.")
    problem = Problem(X, codes, n_classes, fit_intercept, rows)
    if start is None:
        # A fixed shuffle, as the first rows of sorted data say little of the rest.
        margins = np.random.default_rng(0).random(len(rows))
    else:
        margins = problem.margins(*start)

    best = solve_by_pivoting(problem, margins, tol)
    if best is None:
        best = solve_by_pivoting(problem, margins, tol, equilibrate=True)
    if best is None:
        raise not_separable(problem)
    if best.gap > tol:
        warnings.warn(
            f"The separator's margin is {best.margin:.9g}, and the best is at most "
            f"{best.upper_bound:.9g}: rounding kept the two from meeting within "
            f"tol={tol:g}. Centre the features and bring them to similar scales.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return best
