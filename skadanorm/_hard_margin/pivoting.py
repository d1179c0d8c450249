"""The exact solver: pivots on a working set of rows, renewed from the violators."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array
from skadanorm._hard_margin.certificate import Iterate, not_separable
from skadanorm._hard_margin.least_norm import LeastNorm
from skadanorm._hard_margin.problem import LARGEST_ARRAY, Problem, leads, lowest

# Rows that join the working set in a round. More of them save passes over X, but every
# pivot scans them all.
NEW_ROWS = 512
# The intercept is the weight of a constant feature this many times the rows' radius.
# Its share of the squared norm is then below 1e-10, which leaves it free.
INTERCEPT_LEVER = 1e5
# Pivoting is finite in exact arithmetic and takes a few pivots for each unknown. This
# many means that rounding has made it cycle.
PIVOTS_PER_UNKNOWN = 100
# With more rounding than this in a functional margin of 1, no violation can be trusted.
MOST_ROUNDING = 0.1
# Classes whose hulls come this close, as a share of each feature's scale, are touching.
TOUCHING = 1e-12
EPSILON = np.finfo(np.float64).eps


def pivot_rounds(
    problem: Problem,
    margins: Array,
    tol: float,
    lever: float = INTERCEPT_LEVER,
    equilibrate: bool = False,
) -> Iterator[Iterate]:
    """Yield each working set's optimum, until precision or memory runs out.

    The rows with the lowest `margins` are tried first. `equilibrate` solves for
    features of equal scale: a well-posed way to find some separator, not the best.
    """
    working = _first_rows(problem, margins)
    if len(working) * len(problem.used_columns) > LARGEST_ARRAY:
        return
    frame = _Frame(problem, working, lever, equilibrate)
    solver = LeastNorm(problem.n_scores * frame.width)
    most_active = min(len(solver.point), len(problem.rows) * (problem.n_classes - 1))
    pivots_left = PIVOTS_PER_UNKNOWN * (most_active + 1)
    while len(working) * frame.width <= LARGEST_ARRAY:
        pivots = _pivot(problem, solver, working, frame.take(working), tol, pivots_left)
        if not pivots:
            break
        pivots_left -= pivots
        coef, intercept = frame.restore(solver.point)
        margins = problem.margins(coef, intercept)
        rows, rivals = np.transpose(solver.keys)
        yield Iterate(coef, intercept, margins, rows, rivals, solver.multipliers)
        worst = problem.rows[lowest(margins, NEW_ROWS + len(rows))]
        working = np.union1d(rows, worst)


def _first_rows(problem: Problem, margins: Array) -> Array:
    """Return rows of low margin, some from each class."""
    codes = problem.codes[problem.rows]
    count = NEW_ROWS // problem.n_classes + 1
    members = (np.flatnonzero(codes == code) for code in range(problem.n_classes))
    chosen = [among[lowest(margins[among], count)] for among in members]
    return np.unique(problem.rows[np.concatenate(chosen)])


class _Frame:
    """Dense, centred coordinates in which the intercept is one more weight."""

    def __init__(
        self, problem: Problem, sample: Array, lever: float, equilibrate: bool
    ) -> None:
        self._problem = problem
        self._columns = problem.used_columns
        self.width = len(self._columns) + 1
        values = self._gather(sample)
        self._centre = np.zeros(len(self._columns))
        if problem.fit_intercept:
            self._centre = np.median(values, axis=0)
        spread = np.abs(values - self._centre).max(axis=0)
        self._units = np.where(equilibrate & (spread > 0), spread, 1.0)
        self._constant = 0.0
        if problem.fit_intercept:
            self._constant = lever * (float(np.linalg.norm(spread / self._units)) or 1)

    def take(self, rows: Array) -> Array:
        """Return these rows of X in the frame."""
        values = np.full((len(rows), self.width), self._constant)
        values[:, 1:] = (self._gather(rows) - self._centre) / self._units
        return values

    def restore(self, point: Array) -> tuple[Array, Array]:
        """Return the coef and intercept that a point in the frame stands for."""
        point = point.reshape(-1, self.width)
        weights = point[:, 1:] / self._units
        coef = np.zeros((len(point), self._problem.X.shape[1]))
        coef[:, self._columns] = weights
        return coef, point[:, 0] * self._constant - weights @ self._centre

    def _gather(self, rows: Array) -> Array:
        values = self._problem.X[rows]
        if sp.issparse(values):
            values = values[:, self._columns].toarray()
        return values.astype(np.float64, copy=False)


def _pivot(
    problem: Problem,
    solver: LeastNorm,
    rows: Array,
    values: Array,
    tol: float,
    most_pivots: int,
) -> int | None:
    """Solve on the sorted `rows`; return the number of pivots, or None on giving up."""
    codes = problem.codes[rows]
    scales = np.tile(np.abs(values).max(axis=0), problem.n_scores)
    weights = solver.point.reshape(problem.n_scores, -1)  # a view, so it follows
    for pivots in range(most_pivots):
        rounding = 4 * EPSILON * (scales @ np.abs(solver.point))
        if rounding > MOST_ROUNDING and _cancels(problem, solver, rows, values):
            raise not_separable(problem)
        if rounding > MOST_ROUNDING or len(solver.keys) * len(scales) > LARGEST_ARRAY:
            break
        lead = leads(values @ weights.T, codes)
        at, column = divmod(int(lead.argmin()), problem.n_scores)
        rival = problem.rivals(codes[at], np.asarray(column))
        key = int(rows[at]), int(rival)
        if lead[at, column] >= 1 - tol / 100 - rounding or key in solver.keys:
            if solver.keys:
                active, rivals = np.transpose(solver.keys)
                columns = rivals if problem.n_classes > 2 else 0
                solver.refine(1 - lead[np.searchsorted(rows, active), columns])
            return pivots
        signs = problem.contrasts(rows[at : at + 1], np.array([rival]))
        if not solver.enforce(key, (signs.T * values[at]).ravel(), scales):
            raise not_separable(problem)
    return None


def _cancels(problem: Problem, solver: LeastNorm, rows: Array, values: Array) -> bool:
    """Tell whether the multipliers prove that no margin is left in any feature."""
    active, rivals = np.transpose(solver.keys)
    shares = solver.multipliers / solver.multipliers.sum()
    signed = problem.contrasts(active, rivals).T * shares
    mean_row = signed @ values[np.searchsorted(rows, active)]
    return bool((np.abs(mean_row) <= TOUCHING * np.abs(values).max(axis=0)).all())
