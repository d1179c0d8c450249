"""A fitted classifier from the kept sketch and the labels, without reading X again."""

import copy
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.labels import marker_given_classes
from skadanorm._data.weights import check_weighted_classes, class_factors
from skadanorm._s3vm import spectral, training
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.gp.kernels import Radial
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.gp.predictive import Targets
from skadanorm._s3vm.model.settings import read_settings, with_class_shares
from skadanorm._s3vm.model.state import CompactModel, Counts
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import Sketch
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.svm.machine import SVM
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.mixing import FLOOR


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


def fitted(
    template: BudgetedS3VMClassifier,
    classes: Array,
    index: Index,
    rows: Rows,
    posterior: Posterior,
    flips: Array,
    seed: int,
) -> BudgetedS3VMClassifier:
    """Return a copy of the template that has learned these labeled rows."""
    estimator = _for_classes(template, classes)
    # The sketch's size, not the pool's, is what the solver has to find memory for.
    counts = replace(Counts.of(rows, len(classes)), n_unlabeled=len(index.prototypes))
    model = training.new_model(estimator, index.settings, counts, seed)
    model.columns = index.columns
    check_weighted_classes(counts.class_totals * model.class_factors, classes)

    most_labeled, most_unlabeled = model.capacity
    labeled = cluster_rows(
        rows, most_labeled, index.is_sparse, [seed], None, keep_exemplars=True
    )
    unlabeled = index.prototypes
    if most_unlabeled == 0:
        unlabeled = unlabeled.take([])
        if isinstance(estimator.class_prior, str):  # there is nothing to estimate from
            model.settings = replace(model.settings, class_prior="labels")
    elif most_unlabeled < len(unlabeled):
        unlabeled = merge_down(index.anchors, most_unlabeled)
    model.counts = replace(counts, n_unlabeled=len(index))
    model.memory = Sketch(labeled, unlabeled).distinct()
    others = index.rows(np.flatnonzero(~index.cells.is_junk))
    model.solved = spectral.solve(model, rows, posterior, flips, others)
    estimator._model = model
    return estimator


def following(
    template: BudgetedS3VMClassifier,
    classes: Array,
    index: Index,
    rows: Rows,
    flips: Array,
    probabilities: Array,
    kernel: Radial,
) -> BudgetedS3VMClassifier:
    """Return a copy of the template that has these probabilities at the anchors.

    It only predicts, since no sketch could tell a stream what the guesses said.
    """
    estimator, shares = _for_classes(template, classes), index.basis.shares
    settings = with_class_shares(index.settings, estimator.class_prior, classes)
    odds = class_factors(estimator.class_weight, classes, shares @ probabilities)
    if not isinstance(settings.class_prior, str):
        odds *= settings.class_prior / (shares @ probabilities)
    points = replace(index.anchors, weights=len(shares) * shares)
    logits = np.log(probabilities * odds + 1e-12)
    targets = Targets(points, logits, FLOOR, np.ones(len(points)))

    centers = merge_down(index.anchors, max(settings.capacity(len(classes)))).centers
    metric = kernel.metric if index.metric.is_learned else index.metric
    hinge = rows, np.maximum(1 - 2 * flips, 1e-6), len(classes), settings.C or 1.0
    svm = SVM((centers, centers[:0]), metric, kernel.gamma, *hinge, settings.max_iter)
    estimator._model = CompactModel(svm.following(targets))
    return estimator


def _for_classes(
    template: BudgetedS3VMClassifier, classes: Array
) -> BudgetedS3VMClassifier:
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
