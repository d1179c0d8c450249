"""What a step does, and the constants in it."""

import math
from dataclasses import dataclass, field, replace

from skadanorm._adanorm.kernel.statistics import WILD

# Step t enters the average with weight RECENCY / (t + RECENCY - 1): the last tenth or
# so of the steps counts, enough to cancel noise and few enough to forget the start.
RECENCY = 9.0

# Past this exponent the exponential loss is linear. One gradient of e^x would
# otherwise swamp the sum of squares and end all learning.
EXPONENT_CLIP = 5.0

# A sum of squares that forgets no longer damps the distance rule, which would feed on
# its own noise. So a typical step may then move a row's score by this much at most.
LARGEST_FORGETFUL_MOVE = 2.0

# Robust scales ignore a column's tail, which leaves the rows in it large enough to take
# over the sum of squares. So their weight falls from this many typical norms on.
ROBUST_CLIPPED_NORM = 2.0


@dataclass(frozen=True, slots=True)
class StepRule:
    """What a step does."""

    loss: str
    eta0: float | None  # None for the distance rule
    alpha: float
    l1_ratio: float
    batch_size: int
    gradient_noise: float
    half_life: float  # infinite when nothing is forgotten
    average: bool
    fit_intercept: bool
    standardize: bool | str
    # With "auto", `alpha` and `standardize` hold only until the rows decide them.
    chooses_alpha: bool = False
    chooses_scaling: bool = False
    allows_whitening: bool = False
    # Whether `fit` may choose blocks of rows, which the vectorised kernel takes whole,
    # and whether it has.
    allows_blocks: bool = False
    is_blocked: bool = False

    # These follow from the above. As properties they would slow a call on one row.
    forgets: bool = field(init=False)
    retention: float = field(init=False)  # the share of the past that one row leaves
    remembered_steps: float = field(init=False)
    l1: float = field(init=False)
    l2: float = field(init=False)
    # Whether a stream's intercept moves with the frequencies of the classes.
    follows_priors: bool = field(init=False)

    recency = RECENCY
    exponent_clip = EXPONENT_CLIP

    def __post_init__(self) -> None:
        forgets = self.half_life < math.inf
        derived = {
            "forgets": forgets,
            "retention": 0.5 ** (1 / self.half_life),
            "remembered_steps": max(self.half_life / self.batch_size, 1),
            "l1": self.alpha * self.l1_ratio,
            "l2": self.alpha * (1 - self.l1_ratio),
            "follows_priors": self.eta0 is None and self.fit_intercept and not forgets,
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    def in_blocks(self, size: int) -> "StepRule":
        return replace(self, batch_size=size, is_blocked=True)

    def damped_norms(self, row_norm: float) -> tuple[float, float]:
        """Return two norms; past each, a row's weight falls in proportion.

        Past the first, its gradient stops growing. Past the second it fades, or every
        wild row would still pull the coefficients towards zero.
        """
        if self.eta0 is not None:
            return math.inf, math.inf
        clipped = ROBUST_CLIPPED_NORM if self.standardize == "robust" else WILD
        return clipped * row_norm, WILD * row_norm

    def eta_range(self, row_norm: float) -> tuple[float, float]:
        """Return the bounds on the numerator of the step size."""
        if self.eta0 is not None:
            return self.eta0, self.eta0
        largest = LARGEST_FORGETFUL_MOVE * math.sqrt(self.remembered_steps)
        return 1 / row_norm, largest / row_norm
