"""All that changes a stream's state: a batch of rows, new classes, or an edit.

The scaling is chosen anew at rows that depend on the stream alone, never on where a
batch ends, and only from the rows up to there.
"""

import math
from dataclasses import replace
from warnings import warn

import numpy as np

from skadanorm._adanorm.kernel.columns import ColumnIndex
from skadanorm._adanorm.kernel.iterate import CORRECTION, START
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import IS_MUTED, SPOILED
from skadanorm._adanorm.kernel.statistics import EARLY, WILD, add_rows
from skadanorm._adanorm.losses import prior_scores
from skadanorm._adanorm.model import Start
from skadanorm._adanorm.sampling import Batch
from skadanorm._adanorm.state import State, with_indices
from skadanorm._adanorm.whitening import warn_if_stuck
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors

# A scaling serves until the remembered rows have grown by this share: often enough to
# pick up a late column or class, and only logarithmically often.
SCALING_LIFE = 0.25

# A short half-life must not make every row pay for a new scaling.
SHORTEST_MEMORY = 32

# The average lags by a tenth of its steps, and would long know nothing of a class that
# comes late. So at a class's first row it begins anew, as if from this many steps.
SHORTEST_AVERAGE = 100

# An assigned model is trusted as if it had cost this many rows with a slope of 1.
ASSIGNED_HEAD_START = 100.0

# Rows count as sorted by label once bursts of one class have cost this share of them.
SORTED_SHARE = 0.1

TRIAL_ROWS = 512  # before these, a model has had no chance to learn
TELLING_BATCH = 32  # fewer rows cannot show that the features tell the classes apart
DRIFT_LOSS = 1.1  # a loss beyond this multiple of chance's comes from a changed rule


def learn_batch(
    state: State, batch: Batch, rule: StepRule, slots: Array | None
) -> list[float]:
    """Advance the state by the rows; return their mean loss, if there are any.

    `slots` are those of a sparse batch's nonzeros, unless they are its columns.
    """
    batch = _adopt(state, batch, rule)
    if len(batch.rows) == 0:
        return []
    if state.statistics.n_rows == 0:
        state.statistics.weight_unit = float(batch.weights[batch.rows[0]])
    reader = RowReader(batch.X, batch.codes, batch.weights, slots, state.n_slots)
    loss = _count_and_step(state, batch, rule, reader)
    if _may_be_stuck(state, len(batch.rows), loss, rule):
        X = batch.X if slots is None else with_indices(batch.X, slots, state.n_slots)
        warn_if_stuck(replace(batch, X=X), state, state.settled(rule), loss)
    run = state.iterate.run
    if run is not None and run[-1] > SORTED_SHARE * max(state.statistics.n_rows, EARLY):
        run[-1] = -math.inf  # once is enough
        warn(
            "The rows seem to be sorted by label. partial_fit learns in the order "
            "given, and little from a long run of one class. Shuffle the rows first, "
            "or call fit. If the runs come from drift, set half_life."
        )
    return [loss]


def restarted_at(state: State, start: Start, rule: StepRule) -> State:
    """Return a copy of the state that goes on from a model that the user has set.

    What the scaling cannot express, or would distort as it settles, stays fixed beside
    the iterate.
    """
    (coef, intercept, _), columns, index = start, np.arange(state.n_features), None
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
    has_scales = rule.standardize or rule.eta0 is None
    movable = values * (state.scaled_rows > EARLY or not has_scales)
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
    iterate.table = by_score(iterate.table)
    iterate.lazy_terms = by_score(iterate.lazy_terms)
    if iterate.offset is not None:
        iterate.offset = by_score(iterate.offset)
    if iterate.class_rates is not None:
        iterate.class_rates = by_class(iterate.class_rates)
    statistics.class_totals = by_class(statistics.class_totals)
    state.scaling.class_factors = by_class(state.scaling.class_factors, 1.0)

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


def check_rule(state: State, rule: StepRule) -> None:
    """Refuse to go on under a rule that gives the iterate another meaning."""
    if rule.standardize != state.statistics.standardize:
        held = f"standardize={state.statistics.standardize!r}"
    elif rule.fit_intercept != (state.scaling.constant > 0):
        held = f"fit_intercept={not rule.fit_intercept}"
    else:
        return
    raise ValueError(
        f"The model was trained with {held}, which partial_fit cannot change. Call "
        "fit, or start a new stream on a clone."
    )


def _may_be_stuck(state: State, n_new: int, loss: float, rule: StepRule) -> bool:
    """Whether to test this batch, which is one for each doubling of the rows."""
    n_rows = state.statistics.n_rows
    has_doubled = n_rows.bit_length() > (n_rows - n_new).bit_length()
    is_due = has_doubled and n_rows >= TRIAL_ROWS and n_new >= TELLING_BATCH
    return is_due and loss < DRIFT_LOSS * state.prior_loss(rule)


def _adopt(state: State, batch: Batch, rule: StepRule) -> Batch:
    """Follow any change of the parameters since the last batch."""
    is_even = {*state.scaling.class_factors.tolist()} == {1}
    # "balanced" waits for a new scaling.
    if batch.class_weight != "balanced" and (batch.class_weight or not is_even):
        totals = state.statistics.class_totals
        factors = class_factors(batch.class_weight, batch.classes, totals)
        if is_even:  # then they are the same as sample weights, as in `fit`
            batch = replace(batch.weighted(factors), class_weight=None)
        else:
            state.scaling.class_factors = factors
    if rule.l1 and state.scaling.lazy_square > 0:
        _begin_l1(state, batch, rule)
    if not rule.l1 and state.iterate.thresholds[0] > 0:
        state.fold(kept_threshold=0)  # before a new scaling can bring lazy means
    if not rule.follows_priors:
        state.iterate.class_rates = None
    return batch


def _count_and_step(
    state: State, batch: Batch, rule: StepRule, reader: RowReader
) -> float:
    """Count rows until a new scaling is due, take their steps, rescale, and repeat."""
    rows, blames = batch.rows, rule.standardize == "robust"
    counted = learned = 0
    loss = weight = 0.0
    while learned < len(rows):
        n_unseen = state.statistics.class_totals.tolist().count(0)
        counted, is_due = _count_until_due(state, reader, rows, counted, rule)
        is_new = state.statistics.class_totals.tolist().count(0) < n_unseen
        # The row that calls for a change is learned after it, with its mini-batch.
        ready = counted
        if is_due or is_new:
            ready -= 1 + (counted - 1) % rule.batch_size
        if learned < ready:
            sums = state.step_through(reader, rows[learned:ready], rule, blames)
            loss, weight, learned = loss + sums[0], weight + sums[1], ready
        if is_new:
            state.iterate.n_averaged = min(state.iterate.n_averaged, SHORTEST_AVERAGE)
        if is_due:
            _rescale(state, batch, rule)
            rule = state.settled(rule)
    return loss / weight if weight else 0.0


def _begin_l1(state: State, batch: Batch, rule: StepRule) -> None:
    """Move the model to a scaling without lazy means, which a threshold rules out."""
    state.require_all_columns()
    offset, state.iterate.offset = state.iterate.offset, None
    model = state.model(rule.average)
    state.rescale(rule, batch.class_weight, batch.classes)
    state.iterate.move_to(*state.scaling.from_caller(*model))
    state.iterate.offset = offset


def _memory(state: State, rule: StepRule) -> float:
    """Return the number of rows that the scaling rests on."""
    if not rule.forgets:
        return state.scaled_rows
    return min(state.scaled_rows, max(rule.half_life, SHORTEST_MEMORY))


def due_at(state: State, rule: StepRule) -> int:
    """Return the number of rows at which the scaling expires."""
    if rule.standardize == "robust" and not rule.forgets:
        return 2 * state.scaled_rows or 1  # it lasts, as it scales new columns at once
    return state.scaled_rows + (math.ceil(SCALING_LIFE * _memory(state, rule)) or 1)


def _count_until_due(
    state: State, reader: RowReader, rows: Array, start: int, rule: StepRule
) -> tuple[int, bool]:
    """Count from `start` on; return where that ended, and if a scaling is due.

    It also ends at the first row of a class.
    """
    statistics, due = state.statistics, due_at(state, rule)
    rows = rows[start : start + max(due - statistics.n_rows, 1)]
    # One row that outweighs all remembered ones shows the scaling to be wrong. Where
    # wild rows are pulled in, only an early one can, or the first that is not zero.
    limit, square = math.inf, state.scaling.row_square
    if rule.standardize is True or state.scaled_rows <= WILD**2 or square == 0:
        limit = _memory(state, rule) * square
    follows_levels = bool(rule.standardize) and state.scaled_rows > EARLY
    count, exceeded = add_rows(
        reader, rows, statistics, state.scaling, limit, follows_levels
    )
    return start + count, exceeded or statistics.n_rows >= due


def _rescale(state: State, batch: Batch, rule: StepRule) -> None:
    statistics, old = state.statistics, state.scaling
    # While the size of the rows is still in doubt, the iterate follows its estimate.
    is_settling = state.scaled_rows <= EARLY or old.row_square == 0
    if is_settling:
        state.require_all_columns()
    n_new_rows = statistics.n_rows - state.scaled_rows
    state.rescale(rule, batch.class_weight, batch.classes)
    if is_settling and rule.eta0 is None:
        state.iterate.change_unit(state.scaling.row_norm / old.row_norm)
        state.fold()
    if rule.standardize == "robust":
        state.mute_harmful_columns(rule.average)
    if rule.forgets:
        statistics.forget(0.5 ** (n_new_rows / max(rule.half_life, SHORTEST_MEMORY)))
    else:  # the penalty that a fit chose is a prior, which more rows outweigh
        state.alpha *= 1 - n_new_rows / statistics.n_rows
