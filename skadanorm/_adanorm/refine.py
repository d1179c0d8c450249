"""The margin of a trained model, and the step from there to the best margin."""

from warnings import warn

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from skadanorm._adanorm.losses import BLOCK_VALUES, blocks, filled_in, scaled_rows
from skadanorm._adanorm.state import State
from skadanorm._adanorm.training import Training
from skadanorm._hard_margin.certificate import NotSeparableError
from skadanorm._hard_margin.problem import geometric_margin, leads
from skadanorm._hard_margin.solve import solve_hard_margin


def training_margin(training: Training, state: State) -> float:
    """Return the state's margin on all rows that count in the loss."""
    X, codes = training.plan.X, training.plan.codes
    rows = np.flatnonzero(training.plan.weights)
    (coef, intercept), center = state.model(training.rule.average), state.scaling.center
    if sp.issparse(X):
        return geometric_margin(filled_in(X, center), codes, coef, intercept, rows)
    # Scores in the precision of X are quick, and leave few rows that may lead by least.
    unit = np.abs(coef).max() or 1.0
    weights, least = (coef.T / unit).astype(X.dtype), np.empty(len(codes))
    for at in gen_batches(len(codes), max(BLOCK_VALUES // len(coef), 1)):
        least[at] = leads(X[at] @ weights + intercept / unit, codes[at]).min(axis=1)
    doubt = 2 * (X.shape[1] + 2) * np.finfo(X.dtype).eps * np.linalg.norm(weights)
    errors, least = doubt * np.sqrt(training.squares[rows]), least[rows]
    rows = rows[~(least - errors > np.fmin.reduce(least + errors))]  # with any NaN
    return min(
        geometric_margin(filled_in(block, center), codes[index], coef, intercept)
        for index, block in blocks(X, len(coef), rows)
    )


def refine(state: State, training: Training) -> bool:
    """Move `state` to the scaled rows' max-margin separator; False if there is none."""
    rule, plan = training.rule, training.plan
    X, offset = scaled_rows(plan.X, state.scaling)
    coef, intercept = state.scaled_model(rule.average)
    try:
        best = solve_hard_margin(
            X,
            plan.codes,
            len(state.scaling.class_factors),
            fit_intercept=rule.fit_intercept,
            rows=np.flatnonzero(plan.weights),
            start=(coef, intercept - coef @ offset),
        )
    except NotSeparableError as error:
        warn(
            "The classes are not linearly separable, so refine_margin=True keeps the "
            f"logistic fit; pass refine_margin=False to skip the attempt. {error}",
        )
        return False
    # The margin fixes a direction only. The norm of the logistic fit keeps its
    # probabilities about as confident as they were.
    stretch = np.linalg.norm(coef) / np.linalg.norm(best.coef) or 1.0
    intercept = best.intercept + best.coef @ offset
    if len(intercept) > 1:
        intercept -= intercept.mean()  # a shift of all scores is arbitrary
    state.iterate.move_to(stretch * best.coef, stretch * intercept)
    state.fold()
    return True
