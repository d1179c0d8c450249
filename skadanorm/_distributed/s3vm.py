"""Training on rows that are spread over a cluster: sketch each part, and merge."""

from functools import partial
from typing import Any

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes
from skadanorm._distributed.partitions import Partitions
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.settings import read_settings
from skadanorm._s3vm.model.state import Counts
from skadanorm._s3vm.sketch.advice import sample_rows, warn_of_scales
from skadanorm._s3vm.sketch.rows import (
    distinct,
    in_metric,
    weighted_rows,
)
from skadanorm._s3vm.sketch.summary import Capacity, Sketch, merge_sketches, sketch_rows
from skadanorm._s3vm.training import new_model

# A sketch of some partitions, and a sample of one of them to judge the scales by.
Summary = tuple[Sketch, Array]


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
    settings, columns = read_settings(estimator), None
    if settings.metric == "learned":
        columns = partitions.map_reduce(_summarize_columns, _merge_columns)
    n_unlabeled = partitions.n_rows - partitions.n_labeled
    counts = Counts(partitions.n_labeled, n_unlabeled, partitions.class_totals)
    model = new_model(estimator, settings, counts, columns)
    classes = estimator.classes_
    check_weighted_classes(counts.class_totals * model.class_factors, classes)
    capacity = settings.capacity(len(classes))
    model.memory, sample = partitions.map_reduce(
        _sketch, partial(_merge, capacity), model.metric, capacity, model.seed
    )
    warn_of_scales(sample, settings.metric)
    model.expansion()
    return {"_model": model}


def _summarize_columns(
    index: int, X: Matrix, codes: Array, weights: Array
) -> Quantiles | None:
    return Quantiles.of(X, weights) if weights.any() else None


def _merge_columns(
    first: Quantiles | None, second: Quantiles | None
) -> Quantiles | None:
    return first + second if first and second else first or second


def _sketch(
    index: int,
    X: Matrix,
    codes: Array,
    weights: Array,
    metric: Metric,
    capacity: Capacity,
    seed: int,
) -> Summary:
    rows = distinct(in_metric(weighted_rows(X, codes, weights), metric))
    return sketch_rows(rows, capacity, [seed, index], None), sample_rows(rows)


def _merge(capacity: Capacity, first: Summary, second: Summary) -> Summary:
    sample = max(first[1], second[1], key=len)
    return merge_sketches(first[0], second[0], capacity), sample
