"""A stream's state after the user has set its coefficients, or added classes."""

import numpy as np

from skadanorm._adanorm import diagnostics
from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.iterate import CORRECTION, START
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import IS_MUTED, SPOILED
from skadanorm._adanorm.kernel.statistics import EARLY
from skadanorm._adanorm.losses import prior_scores
from skadanorm._adanorm.model import Coefficients
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array

# An assigned model is trusted as if it had cost this many rows with a slope of 1.
ASSIGNED_HEAD_START = 100.0


def restarted_at(
    state: State, coef: Coefficients, intercept: Array, rule: StepRule
) -> State:
    """Return a copy of the state that goes on from a model that the user has set.

    What the scaling cannot express, or would distort as it settles, stays fixed beside
    the iterate.
    """
    columns, index = np.arange(state.n_features), None
    if state.index is not None:
        index = ColumnIndex(state.index.columns)
        index.add(coef.nonzero_columns())
        columns = index.columns
    state = state.reindexed(index)
    iterate, scaling = state.iterate, state.scaling
    if state.statistics.flaws is not None:  # they were those of another model
        state.statistics.flaws[:, [SPOILED, IS_MUTED]] = 0
    values = np.zeros((state.n_slots, len(intercept)))
    values[: len(columns)] = coef.of(columns)
    is_settled = state.scaled_rows > EARLY or not (
        rule.standardize or rule.eta0 is None
    )
    movable = values * is_settled
    if scaling.scale is not None:
        movable[scaling.scale == 0] = 0
    iterate.move_to(*scaling.from_caller(movable.T, intercept))
    state.fold()
    if (values != movable).any():
        iterate.offset = values - movable
    # A step then moves the score of a typical row by no more than its slope.
    size = iterate.distance * scaling.row_norm
    iterate.head_start = max(ASSIGNED_HEAD_START, size * size)
    iterate.intercepts[START] = iterate.intercepts[0]
    iterate.class_rates = None  # the intercept holds the priors of other rows
    return state


def with_more_classes(
    state: State, codes: Array, n_classes: int, rule: StepRule
) -> State:
    """Return a copy in which the old classes have `codes`.

    A new class gets zeros, the others' mean intercept, and the prior of half a row.
    """
    state = state.copy()
    state.fold()
    iterate, statistics = state.iterate, state.statistics

    def by_class(array: Array, fill: float = 0.0) -> Array:
        grown = np.full((*array.shape[:-1], n_classes), fill)
        grown[..., codes] = array
        return grown

    def by_score(array: Array) -> Array:
        return by_class(array * [-0.5, 0.5] if len(codes) == 2 else array)

    if len(codes) == 2:
        iterate.thresholds = tuple(value / 2 for value in iterate.thresholds)
    iterate.table, iterate.lazy_terms = map(
        by_score, (iterate.table, iterate.lazy_terms)
    )
    if iterate.offset is not None:
        iterate.offset = by_score(iterate.offset)
    if iterate.class_rates is not None:
        iterate.class_rates = by_class(iterate.class_rates)
    statistics.class_totals = by_class(statistics.class_totals)
    state.scaling.class_factors = by_class(state.scaling.class_factors, 1.0)
    state.label_order, state.waiting_codes = diagnostics.LabelOrder(), b""

    is_new = by_class(np.zeros(len(codes)), 1.0) > 0
    intercepts = iterate.intercepts = by_score(iterate.intercepts)
    intercepts[:, is_new] = intercepts[:, codes].mean(axis=1, keepdims=True)
    if iterate.class_rates is not None and rule.follows_priors:
        totals = iterate.class_rates[0]
        half_a_row = totals.sum() / max(iterate.n_counted, 1) / 2 or 1
        priors = prior_scores(totals + half_a_row, rule.loss)
        intercepts[:CORRECTION, is_new] += priors[is_new] - priors[codes].mean()
    state.fold()
    return state
