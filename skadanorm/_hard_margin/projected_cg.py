"""The solver for many support rows: damped, projected Newton steps on the dual.

Conjugate gradients find each step from products with the rows, so sparse rows stay
sparse and no matrix of the support's size is formed. They need well-conditioned rows,
such as tf-idf text.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import row_norms

from skadanorm._base.typing import Array, Matrix
from skadanorm._hard_margin.certificate import Iterate
from skadanorm._hard_margin.problem import Problem, leads, lowest

# Rows in the first step. Their number may then double with each one.
FIRST_ROWS = 1000
# A rough step is enough while the set of support rows still changes.
CG_TOLERANCE = 0.1
CG_STEPS = 50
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


def ascend(problem: Problem, margins: Array) -> Iterator[Iterate]:
    """Yield the result of each step, without end. Rows of low `margins` go first.

    A step moves the positive multipliers, and those of the worst violations. The
    intercept is the weight of a constant feature, penalised for its distance from its
    last value only. That penalty vanishes as the steps do, which leaves it free.
    """
    X, codes, n_scores = problem.X, problem.codes[problem.rows], problem.n_scores
    is_centred = problem.fit_intercept and not sp.issparse(X)
    centre = np.zeros(X.shape[1])
    if is_centred:  # any point among the rows will do to remove a common offset
        centre = X[problem.rows[:FIRST_ROWS]].mean(axis=0, dtype=np.float64)
    weights = np.zeros((len(codes), n_scores))
    coef, intercept = np.zeros((X.shape[1], n_scores)), np.zeros(n_scores)
    constant, damping = 0.0, DAMPING_RANGE[1]
    while True:
        is_moving = weights.max(axis=1) > 0
        count = FIRST_ROWS + int(np.count_nonzero(weights))
        entering = lowest(np.where(is_moving, np.inf, margins), count)
        is_moving[entering[margins[entering] < 1]] = True
        moving = np.flatnonzero(is_moving)
        values = X[problem.rows[moving]].astype(np.float64, copy=False)
        if is_centred:
            values -= centre
        norms = row_norms(values, squared=True)
        if sp.issparse(X) and n_scores > 1:
            values = values.tocsc()  # both products then run through coef in order
        constant = constant or CONSTANT_SHARE * (float(norms.mean()) or 1.0)
        lever = constant if problem.fit_intercept else 0.0

        lead = leads(values @ coef + intercept, codes[moving])
        at, columns = _free_constraints(lead, weights[moving] > 0)
        free, gradient = (moving[at], columns), 1 - lead[at, columns]
        rows, rivals = problem.rows[free[0]], problem.rivals(codes[free[0]], columns)
        signs = sp.coo_array(problem.contrasts(rows, rivals))
        # From the free multipliers to each row's weight in each score.
        places = at[signs.row] * n_scores + signs.col, signs.row
        spread = sp.csr_array((signs.data, places), shape=(lead.size, len(at)))

        hessian = _hessian(values, spread, lever)
        diagonal = norms[at] + constant  # positive even for an empty row
        change = _newton_step(hessian, diagonal, damping, gradient, -weights[free])
        slope, curvature = max(gradient @ change, 0.0), change @ hessian(change)
        length = 1.0 if slope > curvature else slope / (curvature or 1.0)
        factor = 1 / DAMPING_FACTOR if length > GOOD_LENGTH else DAMPING_FACTOR
        damping = float(np.clip(damping * factor, *DAMPING_RANGE))

        change *= length
        weights[free] += change
        coef += values.T @ (spread @ change).reshape(lead.shape)
        intercept += lever * (change + weights[free]) @ signs
        found = coef.T.copy(), intercept - centre @ coef
        margins, kept = problem.margins(*found), weights[free] > 0
        yield Iterate(*found, margins, rows[kept], rivals[kept], weights[free][kept])


def _free_constraints(lead: Array, is_free: Array) -> tuple[Array, ...]:
    """Add each row's worst violation to the positive multipliers; return indices."""
    outside = np.where(is_free, np.inf, lead)
    violators = np.flatnonzero(outside.min(axis=1) < 1)
    is_free[violators, outside[violators].argmin(axis=1)] = True
    return np.nonzero(is_free)


def _hessian(values: Matrix, spread: Matrix, lever: float) -> Callable[[Array], Array]:
    """Return the function from a change of multipliers to that of their leads."""
    transposed, gather = values.T, spread.T

    def times(change: Array) -> Array:
        signed = (spread @ change).reshape(values.shape[0], -1)
        scores = values @ (transposed @ signed) + lever * signed.sum(axis=0)
        return gather @ scores.ravel()

    return times


def _newton_step(
    hessian: Callable[[Array], Array],
    diagonal: Array,
    damping: float,
    gradient: Array,
    floor: Array,
) -> Array:
    """Return a change of the free multipliers that stays above `floor`."""
    unpinned = np.ones(len(gradient), bool)

    def damped(vector: Array) -> Array:
        return (hessian(vector) + damping * diagonal * vector) * unpinned

    system = LinearOperator((len(gradient),) * 2, damped, dtype=np.float64)
    change, residual = np.zeros(len(gradient)), gradient
    accuracy = CG_TOLERANCE * np.linalg.norm(gradient)
    jacobi = sp.diags_array(1 / diagonal)
    for _ in range(MOST_SOLVES):
        change += cg(system, residual, atol=accuracy, maxiter=CG_STEPS, M=jacobi)[0]
        if (change >= floor).all():
            break
        # Merely clipping would undo the cancellation among similar rows, so the
        # others are solved for again.
        unpinned &= change >= floor
        change = np.maximum(change, floor)
        residual = gradient * unpinned - damped(change)
    return change
