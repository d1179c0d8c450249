"""`learn_batch`, the one function that advances a stream's state.

The scaling is chosen anew at rows that depend on the stream alone, never on where a
batch ends, and only from the rows up to there.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skadanorm._adanorm import diagnostics
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.statistics import EARLY, WILD, add_rows
from skadanorm._adanorm.muting import mute_harmful_columns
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

# The average lags by a tenth of its steps, and would long know nothing of a class that
# comes late. So at a class's first row it begins anew, as if from this many steps.
SHORTEST_AVERAGE = 100

# A check of the order has a fixed cost, so those of smaller batches wait for others.
LARGE_BATCH = 128
MOST_WAITING_BYTES = 4 * 512


@dataclass(slots=True)
class Batch:
    """The checked arguments of a call of `partial_fit`."""

    X: Matrix
    codes: Array
    weights: Array
    rows: Array  # those with a positive weight
    classes: Array
    class_weight: Any


def learn_batch(
    state: State, batch: Batch, rule: StepRule, slots: Array | None
) -> tuple[list[float], list[str]]:
    """Advance the state by the rows; return their mean loss, if any, and new warnings.

    `slots` are those of a sparse batch's nonzeros, unless they are its columns.
    """
    rows, codes = batch.rows, batch.codes
    if len(rows) == 0:
        return [], []
    if state.statistics.n_rows == 0:
        state.statistics.weight_unit = float(batch.weights[rows[0]])
    if len(rows) < len(codes):
        codes = codes[rows]
    _adopt(state, batch, rule)
    reader = RowReader(batch.X, batch.codes, batch.weights, slots, state.n_slots)
    loss, warnings = _count_and_step(state, batch, rule, reader)
    if not (rule.forgets or "order" in state.warned):
        state.waiting_codes += codes.tobytes()
        if len(codes) >= LARGE_BATCH or len(state.waiting_codes) > MOST_WAITING_BYTES:
            warnings |= _check_order(state, len(batch.classes))
    if warnings:
        state.warned = state.warned.union(warnings)
    return [loss], [*warnings.values()]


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


def _check_order(state: State, n_classes: int) -> dict[str, str]:
    codes, state.waiting_codes = np.frombuffer(state.waiting_codes, np.int32), b""
    state.label_order, found = diagnostics.of_order(state.label_order, codes, n_classes)
    return found


def _adopt(state: State, batch: Batch, rule: StepRule) -> None:
    """Follow any change of the parameters since the last batch."""
    is_even = batch.class_weight is None and {
        *state.scaling.class_factors.tolist()
    } == {1}
    if not is_even and batch.class_weight != "balanced":  # that waits for a new scaling
        state.scaling.class_factors = class_factors(
            batch.class_weight, batch.classes, state.statistics.class_totals
        )
    if rule.l1 and state.scaling.lazy_square > 0:
        _begin_l1(state, batch, rule)
    if not rule.l1 and state.iterate.thresholds[0] > 0:
        state.fold(kept_threshold=0)  # before a new scaling can bring lazy means
    if not rule.follows_priors:
        state.iterate.class_rates = None


def _count_and_step(
    state: State, batch: Batch, rule: StepRule, reader: RowReader
) -> tuple[float, dict[str, str]]:
    """Count rows until a new scaling is due, take their steps, rescale, and repeat."""
    rows, totals, arrivals = batch.rows, state.statistics.class_totals, []
    if 0 in totals.tolist():
        arrivals = _arrivals(batch.codes[rows], totals, rule.batch_size)
    blames = rule.standardize == "robust"
    counted = learned = 0
    loss = weight = 0.0
    warnings: dict[str, str] = {}
    while learned < len(rows):
        counted, is_due = _count_until_due(state, reader, rows, counted, rule)
        # The row that calls for a new scaling is learned in it, with its mini-batch.
        ready = counted - 1 - (counted - 1) % rule.batch_size if is_due else counted
        while learned < ready:
            if arrivals and arrivals[0] == learned:
                state.iterate.n_averaged = min(
                    state.iterate.n_averaged, SHORTEST_AVERAGE
                )
                del arrivals[0]
            stop = min(ready, arrivals[0]) if arrivals else ready
            sums = state.step_through(reader, rows[learned:stop], rule, blames)
            loss, weight, learned = loss + sums[0], weight + sums[1], stop
        if is_due:
            warnings |= _rescale(state, batch, rule)
    return loss / weight if weight else 0.0, warnings


def _arrivals(codes: Array, totals: Array, batch_size: int) -> list[int]:
    """Return where the mini-batches start that hold the first row of a class."""
    unseen = (totals[codes] == 0).nonzero()[0].tolist()
    firsts = dict(zip(codes[unseen[::-1]].tolist(), unseen[::-1], strict=True))
    return sorted({at - at % batch_size for at in firsts.values()})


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
    is_lasting = rule.standardize == "robust" and not rule.forgets
    life = ROBUST_SCALING_LIFE if is_lasting else SCALING_LIFE
    return state.scaled_rows + (math.ceil(life * _memory(state, rule)) or 1)


def _count_until_due(
    state: State, reader: RowReader, rows: Array, start: int, rule: StepRule
) -> tuple[int, bool]:
    """Count from `start` on; return where that ended, and if a scaling is due."""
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


def _rescale(state: State, batch: Batch, rule: StepRule) -> dict[str, str]:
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
        mute_harmful_columns(state, rule.average)
    warnings = {}
    if statistics.n_rows > EARLY and "scale" not in state.warned:
        warnings = diagnostics.of_scales(statistics)
        if not rule.standardize:
            statistics.robust = None
    if rule.forgets:
        statistics.forget(0.5 ** (n_new_rows / max(rule.half_life, SHORTEST_MEMORY)))
    return warnings
