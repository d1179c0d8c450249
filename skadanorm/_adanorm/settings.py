"""The estimator's parameters, checked and put in the form that the solver reads."""

import math
import operator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from skadanorm._adanorm.kernel.statistics import WILD
from skadanorm._base.parameters import (
    check_flag,
    check_integer,
    check_option,
    check_real,
    check_shared_parameters,
)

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


@dataclass(frozen=True)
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

    recency = RECENCY
    exponent_clip = EXPONENT_CLIP

    @property
    def retention(self) -> float:
        """The share of the past that one more row leaves."""
        return 0.5 ** (1 / self.half_life)

    @property
    def forgets(self) -> bool:
        return self.half_life < math.inf

    @property
    def remembered_steps(self) -> float:
        return max(self.half_life / self.batch_size, 1)

    @property
    def l1(self) -> float:
        return self.alpha * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.alpha * (1 - self.l1_ratio)

    @property
    def follows_priors(self) -> bool:
        """Whether a stream's intercept moves with the frequencies of the classes."""
        return self.eta0 is None and self.fit_intercept and not self.forgets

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


@dataclass(frozen=True)
class Schedule:
    """Which rows `fit` visits, and when it stops."""

    shuffle: bool
    bootstrap: bool
    max_iter: int
    tol: float | None
    n_iter_no_change: int
    early_stopping: bool
    validation_fraction: float


_RULE_FIELDS = tuple(StepRule.__dataclass_fields__)
_SCHEDULE_FIELDS = tuple(Schedule.__dataclass_fields__)
_NAMES = (*_RULE_FIELDS, *_SCHEDULE_FIELDS, "refine_margin", "warm_start")
_FLAGS = (
    "average",
    "fit_intercept",
    "shuffle",
    "bootstrap",
    "early_stopping",
    "refine_margin",
    "warm_start",
)
_get_values = operator.attrgetter(*_NAMES)


def read_settings(estimator: Any) -> tuple[StepRule, Schedule]:
    """Check every parameter of the estimator."""
    is_default = estimator.class_weight is None and type(estimator.verbose) is int
    if not is_default or estimator.verbose < 0:
        check_shared_parameters(estimator)
    values = _get_values(estimator)
    try:
        return _read_values(*values)
    except TypeError:
        pass  # Perhaps the cache's: let the checks name an unhashable value.
    return _read_values.__wrapped__(*values)


# The checks would cost a one-row partial_fit more than its step.
@lru_cache(maxsize=64, typed=True)
def _read_values(*values: Any) -> tuple[StepRule, Schedule]:
    given = dict(zip(_NAMES, values, strict=True))
    for name in _FLAGS:
        check_flag(name, given[name])
    for name in ("batch_size", "max_iter", "n_iter_no_change"):
        check_integer(name, given[name], at_least=1)
        given[name] = int(given[name])
    for name in ("alpha", "l1_ratio", "gradient_noise"):
        check_real(name, given[name], allow_zero=True)
        given[name] = float(given[name])
    if given["l1_ratio"] > 1:
        raise ValueError(
            f"l1_ratio must be between 0 and 1, got {given['l1_ratio']!r}."
        )
    given["standardize"] = _read_standardize(given["standardize"])
    check_option("loss", given["loss"], "log_loss", "exponential")
    check_real("eta0", given["eta0"], also=("auto",))
    check_real("half_life", given["half_life"], also=(None,))
    check_real("tol", given["tol"], allow_zero=True, also=(None,))
    check_real("validation_fraction", given["validation_fraction"], below=1)

    given["eta0"] = None if given["eta0"] == "auto" else float(given["eta0"])
    given["half_life"] = float(given["half_life"] or math.inf)
    return (
        StepRule(*(given[name] for name in _RULE_FIELDS)),
        Schedule(*(given[name] for name in _SCHEDULE_FIELDS)),
    )


def _read_standardize(value: Any) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value == "robust":
        return "robust"
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"standardize must be True, False or 'robust', got {value!r}.")
