"""The parameters that a pool allows, and those that its models get."""

import copy
from collections.abc import Mapping

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.labels import marker_given_classes
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.model.settings import read_settings, with_class_shares


def check_parameters(template: BudgetedS3VMClassifier) -> None:
    """Refuse bad parameters now, rather than after hours of labelling."""
    if template.solver == "sgd":
        raise ValueError(
            "LabelPool needs solver='spectral': solver='sgd' has no posterior by which "
            "to choose rows."
        )
    prior = template.class_prior
    labels = list(prior.keys()) if hasattr(prior, "keys") else range(np.size(prior))
    with_class_shares(read_settings(template), prior, np.array(labels))


def for_classes(
    template: BudgetedS3VMClassifier, classes: Array
) -> BudgetedS3VMClassifier:
    """Return a copy of the template whose parameters suit the classes found so far."""
    estimator = copy.deepcopy(template)
    estimator.classes_ = classes.copy()
    estimator._marker = marker_given_classes(template.unlabeled, classes)
    if estimator._marker is None and template.unlabeled == "auto":
        estimator.unlabeled = None  # -1 is a class
    prior, labels = template.class_prior, classes.tolist()
    if isinstance(prior, str):
        estimator.class_prior = "estimate"
    elif hasattr(prior, "keys") and set(labels) < set(prior.keys()):
        total = sum(prior[label] for label in labels)  # the others are yet to be found
        estimator.class_prior = {label: prior[label] / total for label in labels}
    if isinstance(template.class_weight, Mapping):  # it too may name classes to come
        weights = template.class_weight
        estimator.class_weight = {label: weights.get(label, 1.0) for label in labels}
    return estimator
