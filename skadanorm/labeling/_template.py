"""The unfitted classifier whose parameters a pool's models get."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skadanorm import BudgetedS3VMClassifier
from skadanorm._base.typing import Matrix
from skadanorm._data.features import check_features
from skadanorm.labeling._model.parameters import check_parameters


def read_template(estimator: Any) -> BudgetedS3VMClassifier:
    """Return an unfitted copy of the classifier, if the pool can work with it."""
    if estimator is None:
        return BudgetedS3VMClassifier()
    if isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    if not isinstance(estimator, BudgetedS3VMClassifier):
        raise TypeError(
            "estimator must be a BudgetedS3VMClassifier, a Pipeline that ends in one, "
            f"or None, got {estimator!r}."
        )
    check_parameters(estimator)
    return clone(estimator)


def read_rows(X: Any, template: BudgetedS3VMClassifier, *, reset: bool) -> Matrix:
    """Check rows of numbers. The template notes their columns if `reset` is set."""
    allow_nan = template.__sklearn_tags__().input_tags.allow_nan
    return check_features(X, template, reset=reset, allow_nan=allow_nan)


def with_renamed_classes(
    template: BudgetedS3VMClassifier, names: dict[Any, Any]
) -> BudgetedS3VMClassifier:
    """Return a template whose shares and weights follow their classes.

    `names` has the new name of every class.
    """
    template = copy.deepcopy(template)
    prior, weights = template.class_prior, template.class_weight
    if hasattr(prior, "keys"):
        template.class_prior = _merged(dict(prior), names, np.sum)
    elif np.shape(prior) == (len(names),):
        shares = dict(zip(sorted(names), prior, strict=True))
        template.class_prior = _merged(shares, names, np.sum)
    if hasattr(weights, "keys"):
        weights = dict.fromkeys(names, 1.0) | dict(weights)
        template.class_weight = _merged(weights, names, np.mean)
    return template


def _merged(
    values: dict[Any, Any], names: dict[Any, Any], combine: Callable[[Any], Any]
) -> dict[Any, float]:
    groups: dict[Any, list[float]] = {}
    for label, value in values.items():
        groups.setdefault(names.get(label, label), []).append(value)
    return {label: float(combine(group)) for label, group in groups.items()}
