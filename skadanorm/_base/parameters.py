"""Checks of single parameters, with messages that say what is allowed."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_option(name: str, value: Any, *options: str) -> None:
    """Require one of the given strings."""
    if not _is_among(value, options):
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    """Require a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")


def check_integer(
    name: str, value: Any, *, at_least: int, also: tuple[str | None, ...] = ()
) -> None:
    """Require an integer, or one of the special values in `also`."""
    if _is_among(value, also):
        return
    message = _refusal(name, value, f"an integer >= {at_least}", also)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(message)
    if int(value) < at_least:
        raise ValueError(message)


def check_real(
    name: str,
    value: Any,
    *,
    allow_zero: bool = False,
    below: float = math.inf,
    also: tuple[str | None, ...] = (),
) -> None:
    """Require a finite positive number, or one of the special values in `also`."""
    if _is_among(value, also):
        return
    wanted = "a finite number >= 0" if allow_zero else "a finite number > 0"
    if below < math.inf:
        wanted += f" and < {below}"
    message = _refusal(name, value, wanted, also)
    if isinstance(value, bool) or not isinstance(value, Real | str):
        raise TypeError(message)
    if isinstance(value, str) or not 0 <= float(value) < below:
        raise ValueError(message)
    if value == 0 and not allow_zero:
        raise ValueError(message)


def check_shared_parameters(estimator: Any) -> None:
    """Check `class_weight` and `verbose`, which mean the same in both estimators."""
    class_weight = estimator.class_weight
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_real(f"class_weight[{label!r}]", weight, allow_zero=True)
    elif not _is_among(class_weight, (None, "balanced")):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}."
        )
    if not isinstance(estimator.verbose, bool | np.bool_):
        check_integer("verbose", estimator.verbose, at_least=0)


def check_n_jobs(n_jobs: Any) -> None:
    """Require what joblib accepts as a number of threads."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a nonzero integer, got {n_jobs!r}.")


def draw_seed(random_state: Any) -> int:
    """Reduce `random_state` to one integer, which a pickle can hold as a builtin."""
    try:
        generator = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(
            "random_state must be None, an integer in [0, 2**32) or a RandomState, "
            f"got {random_state!r}."
        ) from error
    return int(generator.randint(2**31 - 1))


def _is_among(value: Any, options: tuple[str | None, ...]) -> bool:
    return (value is None or isinstance(value, str)) and value in options


def _refusal(name: str, value: Any, wanted: str, also: tuple[str | None, ...]) -> str:
    return f"{name} must be {' or '.join([*map(repr, also), wanted])}, got {value!r}."
