"""The estimator's parameters, checked and put in the form that the solver reads."""

import math
import operator
from dataclasses import MISSING, dataclass, fields, replace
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


_RULE_FIELDS = tuple(
    f.name for f in fields(StepRule) if f.init and f.default is MISSING
)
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
        if name != "max_iter" and isinstance(given[name], str):
            check_option(name, given[name], "auto")
            given[name] = None
        else:
            check_integer(name, given[name], at_least=1)
            given[name] = int(given[name])
    is_auto, given["batch_size"] = given["batch_size"] is None, given["batch_size"] or 1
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
    rule = StepRule(*(given[name] for name in _RULE_FIELDS))
    # The other settings give each single step a meaning.
    if is_auto and rule.eta0 is None and not (rule.forgets or rule.gradient_noise):
        rule = replace(rule, allows_blocks=True)
    return rule, Schedule(*(given[name] for name in _SCHEDULE_FIELDS))


def _read_standardize(value: Any) -> bool | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value == "robust":
        return "robust"
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"standardize must be True, False or 'robust', got {value!r}.")
