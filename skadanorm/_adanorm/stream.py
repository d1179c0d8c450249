"""Learning from batches in the order given, whatever their sizes.

The scaling is chosen anew at rows that depend on the stream alone, never on where a
batch ends, and only from the rows up to there.

A batch is learned on a copy of the state. For sparse rows, that copy holds only their
columns, and is written back in one go once all has gone well.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm import diagnostics
from skadanorm._adanorm.kernel.columns import ColumnIndex, commit, gather
from skadanorm._adanorm.kernel.iterate import CORRECTION, START
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.statistics import EARLY, WILD, add_rows
from skadanorm._adanorm.losses import prior_scores
from skadanorm._adanorm.model import Coefficients
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import class_factors

# A scaling serves until the remembered rows have grown by this share: often enough to
# pick up a late column or class, and only logarithmically often.
SCALING_LIFE = 0.25
# A robust scaling scales a new column at once, and so can serve longer.
ROBUST_SCALING_LIFE = 1.0

# A short half-life must not make every row pay for a new scaling.
SHORTEST_MEMORY = 32

# Spare slots, as a share of those in use. A vocabulary grows about this much while its
# text doubles, and a new scaling needs a copy of all columns then anyway.
SPARE_SLOTS = 0.6

# The average lags by a tenth of its steps, and would long know nothing of a class that
# comes late. So at a class's first row it begins anew, as if from this many steps.
SHORTEST_AVERAGE = 100

# An assigned model is trusted as if it had cost this many rows with a slope of 1.
ASSIGNED_HEAD_START = 100.0


@dataclass
class Workspace:
    """A copy of a state, or of the part of it that a batch can change."""

    state: State
    indices: Array | None = None  # the slots in `state` of a sparse batch's nonzeros
    # For a part: the state that it came from, its slots there, and its new columns.
    source: tuple[State, Array, Array] | None = None

    def commit(self, target: dict[str, Any], updates: dict[str, Any]) -> None:
        """Make `state` whole, and update the dict, with no room for Ctrl-C."""
        if self.source is None:
            target.update(updates)
            return
        state, (whole, slots, new_columns) = self.state, self.source
        wholes, parts = whole.slot_arrays, state.slot_arrays
        state.slot_arrays = wholes
        state.iterate.is_part, state.scaling.filled = False, whole.scaling.filled
        commit(wholes, parts, slots, whole.index, new_columns, target, updates)


def copy_all(state: State, X: Matrix, rule: StepRule) -> Workspace:
    """Return a copy of the state, with a slot for each column of X."""
    if state.index is None:
        return Workspace(state.copy())
    if not sp.issparse(X) or rule.gradient_noise:
        return Workspace(state.reindexed(None))
    index = ColumnIndex(state.index.columns)
    indices = index.add(X.indices)
    spare = min(math.ceil(SPARE_SLOTS * len(index)), state.n_features - len(index))
    slots = np.arange(len(state.index), dtype=np.int64)
    n_slots = max(len(index) + spare, 1)
    grown = state.copy(gather(state.slot_arrays, slots, n_slots - len(slots)))
    grown.index = index
    return Workspace(grown, indices)


def copy_part(state: State, X: Matrix, rule: StepRule) -> Workspace | None:
    """Return a copy of the columns that X changes; None if it will need them all."""
    if not sp.issparse(X) or rule.gradient_noise or not 0 < len(X.data) < state.n_slots:
        return None
    n_rows = state.statistics.n_rows + X.shape[0]
    if rule.standardize and n_rows >= _due_at(state, rule):
        return None
    filled = state.scaling.filled
    used = ColumnIndex(state.columns_in(filled), len(X.data))
    indices, columns = used.add(X.indices), used.columns
    slots = state.slots_of(columns)
    new = (slots < 0).nonzero()[0]
    if state.index is not None and len(new):
        if len(state.index) + len(new) > state.n_slots:
            return None
        slots[new] = np.arange(len(state.index), len(state.index) + len(new))
    part = state.copy(gather(state.slot_arrays, slots))
    part.iterate.is_part = True
    part.scaling.filled = np.arange(len(filled), dtype=np.int64)
    return Workspace(part, indices, (state, slots, columns[new]))


def check_rule(state: State, rule: StepRule) -> None:
    """Refuse to go on under a rule that gives the iterate another meaning."""
    for name, wanted, held in (
        ("standardize", rule.standardize, state.statistics.standardize),
        ("fit_intercept", rule.fit_intercept, state.scaling.constant > 0),
    ):
        if wanted != held:
            raise ValueError(
                f"The model was trained with {name}={held!r}, which partial_fit "
                "cannot change. Call fit, or start a new stream on a clone."
            )


def learn_batch(
    state: State,
    reader: RowReader,
    rows: Array,
    codes: Array,
    rule: StepRule,
    class_weight: Any,
    classes: Array,
) -> tuple[float, dict[str, str]]:
    """Learn the rows, which have these codes; return their loss and any warnings."""
    totals = state.statistics.class_totals
    if class_weight != "balanced":  # fixed factors need not wait for the next scaling
        state.scaling.class_factors = class_factors(class_weight, classes, totals)
    if rule.l1 and state.scaling.lazy_square > 0:
        _begin_l1(state, rule, class_weight, classes)
    if not rule.l1 and state.iterate.thresholds[0] > 0:
        state.fold(kept_threshold=0)  # before a new scaling can bring lazy means
    if not rule.follows_priors:
        state.iterate.class_rates = None
    arrivals = _arrivals(codes, totals, rule.batch_size) if 0 in totals.tolist() else []
    counted = learned = 0
    loss = weight = 0.0
    warnings: dict[str, str] = {}
    while learned < len(rows):
        is_due = False
        while counted < len(rows) and not is_due:
            count, is_due = _count_until_due(state, reader, rows[counted:], rule)
            counted += count
        # The row that calls for a new scaling is learned in it, with its mini-batch.
        ready = counted - 1 - (counted - 1) % rule.batch_size if is_due else counted
        while learned < ready:
            if arrivals and arrivals[0] == learned:
                state.iterate.n_averaged = min(
                    state.iterate.n_averaged, SHORTEST_AVERAGE
                )
                del arrivals[0]
            stop = min([ready, *arrivals[:1]])
            sums = state.step_through(reader, rows[learned:stop], rule)
            loss, weight, learned = loss + sums[0], weight + sums[1], stop
        if is_due:
            warnings |= _rescale(state, rule, class_weight, classes)
    return loss / weight if weight else 0.0, warnings


def _arrivals(codes: Array, totals: Array, batch_size: int) -> list[int]:
    """Return where the mini-batches start that hold the first row of a class."""
    unseen = (totals[codes] == 0).nonzero()[0].tolist()
    firsts = dict(zip(codes[unseen[::-1]].tolist(), unseen[::-1], strict=True))
    return sorted({at - at % batch_size for at in firsts.values()})


def _begin_l1(state: State, rule: StepRule, class_weight: Any, classes: Array) -> None:
    """Move the model to a scaling without lazy means, which a threshold rules out."""
    state.require_all_columns()
    offset, state.iterate.offset = state.iterate.offset, None
    model = state.model(rule.average)
    state.rescale(rule, class_weight, classes)
    state.iterate.move_to(*state.scaling.from_caller(*model))
    state.iterate.offset = offset


def _memory(state: State, rule: StepRule) -> float:
    """Return the number of rows that the scaling rests on."""
    return min(state.scaled_rows, max(rule.half_life, SHORTEST_MEMORY))


def _due_at(state: State, rule: StepRule) -> int:
    """Return the number of rows at which the scaling expires."""
    is_lasting = rule.standardize == "robust" and not rule.forgets
    life = ROBUST_SCALING_LIFE if is_lasting else SCALING_LIFE
    return state.scaled_rows + max(math.ceil(life * _memory(state, rule)), 1)


def _count_until_due(
    state: State, reader: RowReader, rows: Array, rule: StepRule
) -> tuple[int, bool]:
    """Return how many rows were counted, and whether a new scaling is now due."""
    statistics, due_at = state.statistics, _due_at(state, rule)
    rows = rows[: max(due_at - statistics.n_rows, 1)]
    # One row that outweighs all remembered ones shows the scaling to be wrong. Where
    # wild rows are pulled in, only an early one can, or the first that is not zero.
    limit = _memory(state, rule) * state.scaling.row_square
    if rule.standardize is not True and state.scaled_rows > WILD**2 and limit > 0:
        limit = math.inf
    count, exceeded = add_rows(reader, rows, statistics, state.scaling, limit)
    return count, exceeded or statistics.n_rows >= due_at


def _rescale(
    state: State, rule: StepRule, class_weight: Any, classes: Array
) -> dict[str, str]:
    statistics, old = state.statistics, state.scaling
    # While the size of the rows is still in doubt, the iterate follows its estimate.
    is_settling = state.scaled_rows <= EARLY or old.row_square == 0
    if is_settling:
        state.require_all_columns()
    n_new_rows = statistics.n_rows - state.scaled_rows
    state.rescale(rule, class_weight, classes)
    if is_settling and rule.eta0 is None:
        state.iterate.change_unit(state.scaling.row_norm / old.row_norm)
        state.fold()
    warnings = {}
    if statistics.n_rows > EARLY and "scale" not in state.warned:
        warnings = diagnostics.of_scales(statistics)
        if not rule.standardize:
            statistics.robust = None
    if rule.forgets:
        statistics.forget(0.5 ** (n_new_rows / max(rule.half_life, SHORTEST_MEMORY)))
    return warnings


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
    state.label_order = diagnostics.LabelOrder()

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
