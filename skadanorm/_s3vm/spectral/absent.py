"""Classes that have no label yet, which a stream or a weight of zero can leave."""

from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.model.calibration import Calibration, class_scores
from skadanorm._s3vm.model.expansion import Expansion

# A class without labels scores this far below the mean of the others.
ABSENT_GAP = 10.0


def add_absent(expansion: Expansion, is_present: Array) -> Expansion:
    """Give the classes without labels scores that never win."""
    parts = np.column_stack([expansion.dual_coef, expansion.intercept])
    if is_present.sum() == 2:
        parts = class_scores(parts.T).T
    full = np.tile(parts.mean(axis=0), (len(is_present), 1))
    full[:, -1] -= ABSENT_GAP
    full[is_present] = parts
    if len(is_present) == 2:
        full = (full[1:] - full[:1]) / 2
    sharpness = Calibration.default(len(is_present)).sharpness
    sharpness[is_present] = expansion.calibration.sharpness
    return replace(
        expansion,
        dual_coef=full[:, :-1].copy(),
        intercept=full[:, -1].copy(),
        calibration=replace(expansion.calibration, sharpness=sharpness),
        is_present=is_present,
    )
