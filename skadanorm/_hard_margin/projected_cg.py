"""The solver for many support rows: damped, projected Newton steps on the dual.

Conjugate gradients find each step from products with the rows, so sparse rows stay
sparse and no matrix of the support's size is formed. They need well-conditioned rows,
such as tf-idf text.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array, Matrix
from skadanorm._hard_margin.certificate import Multipliers
from skadanorm._hard_margin.problem import LARGEST_ARRAY, Problem, blocks, leads, lowest

# Rows in the first step. Their number may then double with each one.
FIRST_ROWS = 1000
# A rough step is enough while the set of support rows still changes.
CG_TOLERANCE = 0.1
CG_ITERATIONS = 50
# Solves in a step, each with more of the multipliers pinned at 0.
MOST_SOLVES = 8
# The damping, a share of the Hessian's diagonal, moves by this factor within its range.
DAMPING_FACTOR = 4.0
DAMPING_RANGE = 1e-10, 1.0
# It falls after a step of which at least this share was worth taking.
GOOD_LENGTH = 0.5
# The constant feature's square, as a share of a typical row's squared norm. A larger
# one settles the intercept sooner, and slows conjugate gradients.
CONSTANT_SHARE = 0.01


class DualAscent:
    """Multipliers for every constraint, and the separator that they give.

    The intercept is the weight of a constant feature, penalised for its distance from
    its last value only. That penalty vanishes as the steps do, which leaves it free.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._codes = problem.codes[problem.rows]
        self._centre = None
        if problem.fit_intercept and not sp.issparse(problem.X):
            # Any point among the rows will do to remove a common offset.
            sample = problem.X[problem.rows[:FIRST_ROWS]]
            self._centre = sample.mean(axis=0, dtype=np.float64)
        self._all_rows = _Rows(problem, problem.rows, self._centre, copy=False)
        norms = self._all_rows.squared_norms()
        constant = CONSTANT_SHARE * (float(norms.mean()) or 1.0)
        self._lever = constant if problem.fit_intercept else 0.0
        self._diagonal = norms + constant  # positive even for an empty row
        self._damping = DAMPING_RANGE[1]
        self._weights = np.zeros((len(norms), problem.n_scores))
        self._coef = np.zeros((problem.X.shape[1], problem.n_scores))
        self._intercept = np.zeros(problem.n_scores)
        # Every lead is 0 at first. A trace of noise breaks the ties, which would
        # otherwise fill the first step with one class of sorted data.
        noise = np.random.default_rng(0).random(self._weights.shape)
        self.leads = leads(1e-12 * noise, self._codes)

    @property
    def coef(self) -> Array:
        return np.ascontiguousarray(self._coef.T)

    @property
    def intercept(self) -> Array:
        shift = 0 if self._centre is None else self._centre @ self._coef
        return self._intercept - shift

    def multipliers(self) -> Multipliers:
        """Return the multipliers that are positive."""
        at, columns = np.nonzero(self._weights)
        rivals = self._problem.rivals(self._codes[at], columns)
        return Multipliers(self._problem.rows[at], rivals, self._weights[at, columns])

    def step(self) -> None:
        """Move the positive multipliers, and those of the worst violations."""
        is_free = self._weights > 0
        outside = np.where(is_free, np.inf, self.leads)
        margins = outside.min(axis=1)
        entering = lowest(margins, FIRST_ROWS + int(is_free.sum()))
        entering = entering[margins[entering] < 1]
        is_free[entering, outside[entering].argmin(axis=1)] = True
        moving = np.flatnonzero(is_free.any(axis=1))
        is_free = is_free[moving]
        rows = _Rows(self._problem, self._problem.rows[moving], self._centre, copy=True)
        gradient = 1 - self.leads[moving][is_free]
        change = np.zeros(is_free.shape)
        change[is_free] = self._newton_step(rows, moving, is_free, gradient)

        coef, imbalance = rows.combine(change)
        curvature = np.vdot(coef, coef) + self._lever * imbalance @ imbalance
        slope = max(gradient @ change[is_free], 0.0)
        length = 1.0 if slope > curvature else slope / (curvature or 1.0)
        self._weights[moving] += length * change
        self._coef += length * coef
        self._intercept += length * self._lever * imbalance
        factor = 1 / DAMPING_FACTOR if length > GOOD_LENGTH else DAMPING_FACTOR
        self._damping = float(np.clip(self._damping * factor, *DAMPING_RANGE))

        imbalance = self._all_rows.signed(self._weights).sum(axis=0)
        self._intercept += self._lever * imbalance
        self.leads = self._all_rows.leads(self._coef, self._intercept)

    def _newton_step(
        self, rows: "_Rows", moving: Array, is_free: Array, gradient: Array
    ) -> Array:
        """Return a change of the free multipliers that keeps them non-negative."""
        floor = -self._weights[moving][is_free]
        diagonal = np.repeat(self._diagonal[moving], is_free.sum(axis=1))
        spread = np.zeros(is_free.shape)
        unpinned = np.ones(len(gradient), bool)

        def times_hessian(vector: Array) -> Array:
            spread[is_free] = vector
            coef, imbalance = rows.combine(spread)
            product = rows.leads(coef, self._lever * imbalance)[is_free]
            return (product + self._damping * diagonal * vector) * unpinned

        hessian = LinearOperator((len(gradient),) * 2, times_hessian, dtype=np.float64)
        change, residual = np.zeros(len(gradient)), gradient
        accuracy = CG_TOLERANCE * np.linalg.norm(gradient)
        for _ in range(MOST_SOLVES):
            change += cg(
                hessian,
                residual,
                atol=accuracy,
                maxiter=CG_ITERATIONS,
                M=sp.diags_array(1 / diagonal),
            )[0]
            if (change >= floor).all():
                break
            # Merely clipping would undo the cancellation among similar rows, so the
            # others are solved for again.
            unpinned &= change >= floor
            change = np.maximum(change, floor)
            residual = gradient * unpinned - times_hessian(change)
        return change


class _Rows:
    """Products with some rows of X, in float64."""

    def __init__(
        self, problem: Problem, rows: Array, centre: Array | None, *, copy: bool
    ) -> None:
        self._centre = centre
        self._X, self._rows, self._codes = problem.X, rows, problem.codes[rows]
        self._copy = None
        # Rows that are too many to copy are gathered anew for each product.
        if copy and self._X.size / self._X.shape[0] * len(rows) <= LARGEST_ARRAY:
            values = self._gather(slice(None))
            if sp.issparse(values) and problem.n_scores > 1:
                # By column, both products run through the large coef in order.
                values = values.tocsc()
            self._copy = [(slice(None), values)]

    def squared_norms(self) -> Array:
        return np.concatenate([row_norms(X, squared=True) for _, X in self._blocks()])

    def signed(self, weights: Array) -> Array:
        """Return each row's weight in each score, given its constraints' weights."""
        if weights.shape[1] == 1:
            return weights * (2 * self._codes - 1)[:, np.newaxis]
        signed = -weights
        signed[np.arange(len(signed)), self._codes] = weights.sum(axis=1)
        return signed

    def combine(self, weights: Array) -> tuple[Array, Array]:
        """Return the weighted sums of the signed rows, and of their signs."""
        signed = self.signed(weights)
        terms = (X.T @ signed[part] for part, X in self._blocks())
        total = next(terms)
        for term in terms:
            total += term
        return total, signed.sum(axis=0)

    def leads(self, coef: Array, intercept: Array) -> Array:
        scores = np.concatenate([X @ coef for _, X in self._blocks()])
        return leads(scores + intercept, self._codes)

    def _blocks(self) -> Iterable[tuple[slice, Matrix]]:
        parts = blocks(self._X, len(self._rows))
        return self._copy or ((part, self._gather(part)) for part in parts)

    def _gather(self, part: slice) -> Matrix:
        values = self._X[self._rows[part]].astype(np.float64, copy=False)
        return values if self._centre is None else values - self._centre
