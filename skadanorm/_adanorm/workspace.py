"""The copy of a state that learns a batch, so that a failed call changes nothing.

For sparse rows it holds only their columns, and is written back in one go.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._adanorm.kernel.columns import ColumnIndex, commit, gather
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.state import State
from skadanorm._adanorm.stream import due_at
from skadanorm._base.typing import Array, Matrix

# Spare slots, as a share of those in use. A vocabulary grows about this much while its
# text doubles, and a new scaling needs a copy of all columns then anyway.
SPARE_SLOTS = 0.6


@dataclass(slots=True)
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
    """Return a copy of the columns that sparse rows change; None if they need all."""
    if rule.gradient_noise or not 0 < len(X.data) < state.n_slots:
        return None
    n_rows = state.statistics.n_rows + X.shape[0]
    if rule.standardize and n_rows >= due_at(state, rule):
        return None
    filled = state.scaling.filled
    used = ColumnIndex(state.columns_in(filled) if len(filled) else None, len(X.data))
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
