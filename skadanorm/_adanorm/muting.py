"""With robust scaling: the columns whose wild cells do more harm than they do good."""

import numpy as np

from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import IS_MUTED, N_FLAWS, SPOILED
from skadanorm._adanorm.kernel.scores import blame_rows
from skadanorm._adanorm.state import State
from skadanorm._base.typing import Array


def spoiled_by_column(
    state: State, reader: RowReader, rows: Array, rule: StepRule
) -> Array:
    """Return the weight of the rows that each column's wild cells make it get wrong."""
    flaws = np.zeros((state.n_slots, N_FLAWS))
    blame_rows(reader, rows, state.iterate.copy(), state.scaling, rule, flaws)
    return flaws[:, SPOILED]


def mute_harmful_columns(
    state: State, average: bool, spoiled: Array | None = None
) -> None:
    """Leave a column out of the model if that loses fewer rows than it spoils.

    The steps ignore wild rows, but predictions cannot: a chance coefficient times -999
    decides the row. The iterate keeps the column, so that it can return.
    """
    flaws = state.statistics.flaws
    assert flaws is not None
    if spoiled is not None:
        flaws[:, SPOILED] = spoiled
    flaws[:, IS_MUTED] = 0
    suspects = np.flatnonzero(flaws[:, SPOILED] > 0)
    if len(suspects) == 0:
        return
    coef = state.iterate.coefficients(state.iterate.which(average))
    norms = np.linalg.norm(coef[suspects], axis=1)
    # Turning a boundary by an angle moves that angle over pi of the rows across it.
    # They lie within `norms` of it, which bounds how much more often they were right.
    angles = np.arcsin(np.minimum(norms / (np.linalg.norm(coef) or 1), 1))
    lost = angles / np.pi * np.tanh(norms / 2) * state.statistics.class_totals.sum()
    flaws[suspects, IS_MUTED] = lost < flaws[suspects, SPOILED]
