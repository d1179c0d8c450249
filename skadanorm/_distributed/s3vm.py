"""Training on rows that are spread over a cluster: sketch each part, and merge."""

from functools import partial
from operator import add
from typing import Any

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes
from skadanorm._distributed.partitions import Partitions
from skadanorm._s3vm.metric.choice import sample_of, suitable_metric
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.model.state import Counts
from skadanorm._s3vm.sketch.prototypes import stack
from skadanorm._s3vm.sketch.rows import (
    distinct,
    in_metric,
    summarize_columns,
    weighted_rows,
)
from skadanorm._s3vm.sketch.summary import Sketch, merge_sketches, sketch_rows
from skadanorm._s3vm.training import new_model


def check_distributable(estimator: Any) -> None:
    """Check the parameters, and refuse those that a cluster cannot honour."""
    settings = read_settings(estimator)
    if settings.solver == "sgd":
        raise ValueError(
            "solver='sgd' cannot be distributed, as its steps follow one another. Use "
            "solver='spectral', or partial_fit on one machine."
        )
    for name in ("budget_labeled", "budget_unlabeled"):
        if getattr(settings, name) is None:
            raise ValueError(
                f"{name}=None cannot be distributed, as every row would have to "
                "travel. Set a budget."
            )


def fit_partitions(estimator: Any, partitions: Partitions) -> dict[str, Any]:
    """Return the fitted attributes, but for the classes, marker and features."""
    settings, classes = read_settings(estimator), estimator.classes_
    n_unlabeled = partitions.n_rows - partitions.n_labeled
    counts = Counts(partitions.n_labeled, n_unlabeled, partitions.class_totals)
    model, name = new_model(estimator, settings, counts), settings.metric
    check_weighted_classes(counts.class_totals * model.class_factors, classes)
    if name == "auto":
        name = suitable_metric(partitions.map_reduce(_sample, _merge_samples))
    if name == "learned":
        model.columns = partitions.map_reduce(_summarize, add)
    capacity = model.capacity
    merge = partial(merge_sketches, capacity=capacity)
    model.memory = partitions.map_reduce(
        _sketch, merge, model.metric, capacity, model.seed
    )
    model.expansion()
    return {"_model": model}


def _sample(index: int, X: Matrix, codes: Array, weights: Array) -> Matrix:
    return sample_of(X, np.flatnonzero(weights))


def _merge_samples(first: Matrix, second: Matrix) -> Matrix:
    both = stack(first, second)
    return sample_of(both, np.arange(both.shape[0]))


def _summarize(index: int, X: Matrix, codes: Array, weights: Array) -> Quantiles:
    return summarize_columns(weighted_rows(X, codes, weights))


def _sketch(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    metric: Metric,
    capacity: tuple[int, int],
    seed: int,
) -> Sketch:
    rows = distinct(in_metric(weighted_rows(X, codes, weights), metric))
    return sketch_rows(rows, capacity, [seed, index], None)
