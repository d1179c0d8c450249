"""The estimator's parameters, checked and put in the form that the solver reads."""

import math
import operator
from dataclasses import MISSING, dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._base.parameters import (
    check_flag,
    check_integer,
    check_option,
    check_real,
    check_shared_parameters,
)

# The loss of the rows as they are learned is noisy. This many epochs see through it.
PATIENCE = 5


@dataclass(frozen=True)
class Schedule:
    """Which rows `fit` visits, and when it stops."""

    shuffle: bool
    bootstrap: bool
    max_iter: int
    tol: float | None
    n_iter_no_change: int | None  # None for "auto"
    early_stopping: bool
    validation_fraction: float

    @property
    def patience(self) -> int:
        return self.n_iter_no_change or PATIENCE


_RULE_FIELDS = [f.name for f in fields(StepRule) if f.init and f.default is MISSING]
_SCHEDULE_FIELDS = [f.name for f in fields(Schedule)]
_NAMES = (*_RULE_FIELDS, *_SCHEDULE_FIELDS, "refine_margin", "warm_start")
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
    for name in ("average", "fit_intercept", "refine_margin", "warm_start"):
        check_flag(name, given[name])
    for name in ("shuffle", "bootstrap", "early_stopping"):
        check_flag(name, given[name])
    for name in ("batch_size", "n_iter_no_change"):
        if isinstance(given[name], str):
            check_option(name, given[name], "auto")
        else:
            check_integer(name, given[name], at_least=1)
    check_integer("max_iter", given["max_iter"], at_least=1)
    check_option("loss", given["loss"], "log_loss", "exponential")
    check_real("alpha", given["alpha"], allow_zero=True, also=("auto",))
    check_real("eta0", given["eta0"], also=("auto",))
    check_real("gradient_noise", given["gradient_noise"], allow_zero=True)
    check_real("half_life", given["half_life"], also=(None,))
    check_real("l1_ratio", given["l1_ratio"], allow_zero=True)
    check_real("tol", given["tol"], allow_zero=True, also=(None,))
    check_real("validation_fraction", given["validation_fraction"], below=1)
    if given["l1_ratio"] > 1:
        raise ValueError(f"l1_ratio must be at most 1, got {given['l1_ratio']!r}.")
    _check_standardize(given["standardize"])

    # As Python's own numbers, which stay in double precision.
    given = {name: np.asarray(value).item() for name, value in given.items()}
    auto = {name for name, value in given.items() if value == "auto"}
    # The paper's steps and the largest margin are those of the rows as they are.
    is_free = "eta0" in auto and not given["refine_margin"]
    meant = {"alpha": 0.0, "batch_size": 1, "standardize": is_free and "robust"}
    given |= {name: meant.get(name) for name in auto}
    # These settings give each single step a meaning.
    is_stepwise = given["half_life"] or given["gradient_noise"] or given["eta0"]
    allows_blocks = "batch_size" in auto and not is_stepwise
    given["half_life"] = given["half_life"] or math.inf
    rule = StepRule(
        **{name: given[name] for name in _RULE_FIELDS},
        chooses_alpha="alpha" in auto and is_free,
        chooses_scaling="standardize" in auto,
        allows_whitening=allows_blocks and is_free,
        allows_blocks=allows_blocks,
    )
    return rule, Schedule(*(given[name] for name in _SCHEDULE_FIELDS))


def _check_standardize(value: Any) -> None:
    is_text = isinstance(value, str)
    if isinstance(value, bool | np.bool_) or (is_text and value in ("auto", "robust")):
        return
    error = ValueError if is_text else TypeError
    raise error(f"standardize must be 'auto', 'robust' or a bool, got {value!r}.")
