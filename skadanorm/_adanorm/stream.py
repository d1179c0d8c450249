"""Learning from batches in the order given, whatever their sizes.

The frame is chosen anew at rows that depend on the stream alone, never on where a
batch ends, and only from the rows up to there.
"""

import math
from dataclasses import replace
from typing import Any

from skadanorm._adanorm.reader import Reader, tally_rows
from skadanorm._adanorm.settings import Rule
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors

# A frame serves until the remembered rows have grown by this share: often enough to
# pick up a late column or class, and only logarithmically often.
FRAME_LIFE = 0.25

# A short half-life must not make every row pay for a new frame.
SHORTEST_MEMORY = 32

# The first rows may be unlike the rest in size. Until this many have come, the
# iterate follows the estimate of the size; later an outlier must not shrink it.
SETTLING_ROWS = 32


def learn_batch(
    state: State,
    reader: Reader,
    rows: Array,
    rule: Rule,
    class_weight: Any,
    classes: Array,
) -> float:
    """Tally and step through the rows, changing `state`; return their mean loss."""
    if class_weight != "balanced":  # fixed factors need not wait for the next frame
        factors = class_factors(class_weight, classes, state.tally.class_totals)
        if (factors != state.frame.class_factors).any():
            state.frame = replace(state.frame, class_factors=factors)
    tallied = learned = 0
    loss = weight = 0.0
    while learned < len(rows):
        is_due = False
        while tallied < len(rows) and not is_due:
            count, is_due = _tally_until_due(state, reader, rows[tallied:], rule)
            tallied += count
        # The row that calls for a new frame is learned in it, with its mini-batch.
        ready = tallied - 1 - (tallied - 1) % rule.batch_size if is_due else tallied
        if ready > learned:
            sums = state.step_through(reader, rows[learned:ready], rule)
            loss, weight, learned = loss + sums[0], weight + sums[1], ready
        if is_due:
            _reframe(state, rule, class_weight, classes)
    return loss / weight if weight else 0.0


def _tally_until_due(
    state: State, reader: Reader, rows: Array, rule: Rule
) -> tuple[int, bool]:
    """Return how many rows were tallied, and whether a new frame is now due."""
    memory = min(state.framed_rows, max(rule.half_life, SHORTEST_MEMORY))
    due_at = state.framed_rows + max(math.ceil(FRAME_LIFE * memory), 1)
    rows = rows[: max(due_at - state.tally.n_rows, 1)]
    # One row that outweighs all remembered ones shows the frame to be wrong.
    limit = memory * state.frame.row_square
    count, exceeded = tally_rows(reader, rows, state.tally, state.frame, limit)
    return count, exceeded or state.tally.n_rows >= due_at


def _reframe(state: State, rule: Rule, class_weight: Any, classes: Array) -> None:
    old, n_new_rows = state.frame, state.tally.n_rows - state.framed_rows
    state.reframe(rule, class_weight, classes)
    if rule.half_life < math.inf:
        state.tally.forget(0.5 ** (n_new_rows / max(rule.half_life, SHORTEST_MEMORY)))
    is_settling = state.tally.n_rows <= SETTLING_ROWS or old.row_square == 0
    if is_settling and rule.eta0 is None and not rule.standardize:
        state.iterate.change_unit(state.frame.row_norm / old.row_norm)
