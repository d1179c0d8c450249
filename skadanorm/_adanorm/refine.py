"""The margin of a trained model, and the step from there to the best margin."""

from warnings import warn

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.blocks import rows_near_least_lead
from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._adanorm.state import State
from skadanorm._adanorm.training import Training
from skadanorm._base.typing import Array, Matrix
from skadanorm._hard_margin.certificate import NotSeparableError
from skadanorm._hard_margin.problem import geometric_margin
from skadanorm._hard_margin.solve import solve_hard_margin


def training_margin(training: Training, state: State) -> float:
    """Return the state's margin on all rows that count in the loss."""
    rows, (coef, intercept) = (
        training.weighted_rows(),
        state.model(training.rule.average),
    )
    if not sp.issparse(training.X) and (unit := np.abs(coef).max()) > 0:
        rows = rows_near_least_lead(
            training.reader, rows, coef / unit, intercept / unit
        )
    return geometric_margin(training.X, training.codes, coef, intercept, rows)


def refine(state: State, training: Training) -> bool:
    """Move `state` to the scaled rows' max-margin separator; False if there is none."""
    rule = training.rule
    X, offset = scaled_rows(training.X, state.scaling)
    coef, intercept = state.scaled_model(rule.average)
    try:
        best = solve_hard_margin(
            X,
            training.codes,
            len(state.scaling.class_factors),
            fit_intercept=rule.fit_intercept,
            rows=training.weighted_rows(),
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


def scaled_rows(X: Matrix, scaling: Scaling) -> tuple[Matrix, Array]:
    """Return rows and an offset whose difference is X as the steps see it."""
    if scaling.scale is None:
        return X, np.zeros(X.shape[1])
    if sp.issparse(X):
        scaled = X.data * scaling.scale[X.indices], X.indices, X.indptr
        return sp.csr_matrix(scaled, X.shape), scaling.center * scaling.scale
    centered = X - scaling.center
    centered *= scaling.scale
    return centered, np.zeros(X.shape[1])
