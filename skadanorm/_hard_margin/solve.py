"""The choice between the solvers, and what to do when one falls short."""

from collections.abc import Iterator
from dataclasses import replace
from warnings import warn

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import distinct_rows
from skadanorm._hard_margin.certificate import (
    HardMargin,
    Iterate,
    NotSeparableError,
    certify,
)
from skadanorm._hard_margin.pivoting import pivot_rounds
from skadanorm._hard_margin.problem import Problem
from skadanorm._hard_margin.projected_cg import ascend

DEFAULT_TOL = 1e-6
# Pivoting costs a few times unknowns * support^2, which up to here is no burden.
MOST_PIVOTING_WORK = 2e8
# With more constraints than unknowns the dual is singular, which conjugate gradients
# bear badly, so pivoting stays the better choice up to this size.
MOST_UNKNOWNS = 3000
# Text takes some tens of steps. Past this many the rows are too ill-conditioned.
MOST_STEPS = 200
# While no separator is in sight, ever more rows are searched for an overlap.
SUSPECTS_AT_STEP = {2: 16, 4: 32, 8: 64, 16: 128, 32: 256, 64: 512}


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

    `start` is a (coef, intercept) that tells pivoting which rows to try first. Raises
    NotSeparableError; warns if it separates the rows but cannot certify `tol`.
    """
    rows = np.arange(len(codes)) if rows is None else rows
    if np.count_nonzero(np.bincount(codes[rows])) < 2:
        raise ValueError("A margin needs at least two classes, but y holds one class.")
    problem = Problem(X, codes, n_classes, fit_intercept, rows)
    margins = _shuffled(problem) if start is None else problem.margins(*start)
    best = None
    for iterate in _attempts(problem, margins, tol):
        if iterate.margins.min() > 0:
            found = certify(problem, iterate)
            best = min(best or found, found, key=lambda each: (each.gap, -each.margin))
            if best.gap <= tol:
                return best
    if best is None:
        raise NotSeparableError(
            "No separator was found: the classes overlap, or their margin is too small "
            "to resolve on data of this size and scale. Use a soft margin, such as "
            "LinearSVC's."
        )
    warn(
        f"The separator's margin is {best.margin:.9g}, and the best is at most "
        f"{best.upper_bound:.9g}: the two could not be brought within tol={tol:g}. "
        "Centre the features and bring them to similar scales.",
        ConvergenceWarning,
    )
    return best


def _suits_pivoting(problem: Problem) -> bool:
    unknowns = problem.n_scores * (len(problem.used_columns) + 1)
    constraints = len(problem.rows) * (problem.n_classes - 1)
    if unknowns < min(constraints, MOST_UNKNOWNS):
        return True
    return unknowns * min(unknowns, constraints) ** 2 <= MOST_PIVOTING_WORK


def _shuffled(problem: Problem) -> Array:
    """Stand in for margins: the first rows of sorted data say little of the rest."""
    return np.random.default_rng(0).random(len(problem.rows))


def _refuse_conflicting_duplicates(problem: Problem) -> None:
    """Catch the commonest overlap in text, which the ascent is slow to expose."""
    in_use = np.zeros(len(problem.codes))
    in_use[problem.rows] = 1
    with_labels, _ = distinct_rows(problem.X, problem.codes, in_use)
    without, _ = distinct_rows(problem.X, np.zeros_like(problem.codes), in_use)
    if len(without) < len(with_labels):
        raise NotSeparableError(
            "The classes are not linearly separable: some rows are identical but have "
            "different labels. Drop them, or use a soft margin, such as LinearSVC's."
        )


def _attempts(problem: Problem, margins: Array, tol: float) -> Iterator[Iterate]:
    """Yield the iterates of each solver in turn, from the one that suits best."""
    if not _suits_pivoting(problem):
        _refuse_conflicting_duplicates(problem)
        is_separated = False
        steps = ascend(problem, _shuffled(problem))
        for step, iterate in zip(range(1, MOST_STEPS + 1), steps, strict=False):
            yield iterate
            margins = iterate.margins
            is_separated |= margins.min() > 0
            if not is_separated and step in SUSPECTS_AT_STEP:
                _look_for_overlap(problem, iterate, SUSPECTS_AT_STEP[step])
    yield from pivot_rounds(problem, margins, tol)
    if problem.fit_intercept:
        # The lever costs digits, and a margin far below the radius needs none of it.
        yield from pivot_rounds(problem, margins, tol, lever=1)
    yield from pivot_rounds(problem, margins, tol, lever=1, equilibrate=True)


def _look_for_overlap(problem: Problem, iterate: Iterate, count: int) -> None:
    """Raise NotSeparableError if the two classes most at odds prove inseparable.

    The multipliers of overlapping rows grow without bound, so the largest point to a
    part of the data that is small enough to decide exactly.
    """
    order = np.argsort(-iterate.weights)
    suspects, rivals = iterate.rows[order], iterate.rivals[order]
    strain = np.zeros((problem.n_classes, problem.n_classes))
    shares = iterate.weights[order] / iterate.weights.max()
    np.add.at(strain, (problem.codes[suspects], rivals), shares**2)
    pair = np.unravel_index((strain + strain.T).argmax(), strain.shape)
    in_pair = np.isin(problem.codes, pair)
    part = replace(
        problem,
        codes=(problem.codes == pair[0]).astype(np.int32),
        n_classes=2,
        rows=problem.rows[in_pair[problem.rows]],
    )
    if not _suits_pivoting(part):
        suspects = suspects[in_pair[suspects] & np.isin(rivals, pair)]
        part = replace(part, rows=suspects[:count])
    for found in pivot_rounds(part, _shuffled(part), DEFAULT_TOL):
        if found.margins.min() > 0:
            return
