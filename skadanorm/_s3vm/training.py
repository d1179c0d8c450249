"""Validated rows in, a model out: what `fit` and `partial_fit` do for any solver."""

from dataclasses import replace
from typing import Any

import numpy as np

from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import Columns
from skadanorm._s3vm.model.settings import Settings, with_class_shares
from skadanorm._s3vm.model.state import Counts, Model, Solver
from skadanorm._s3vm.sgd import adapter as sgd
from skadanorm._s3vm.sketch.advice import FEWEST_ROWS, sample_rows, warn_of_scales
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.rows import distinct, in_metric, summarize_columns
from skadanorm._s3vm.spectral import adapter as spectral

SOLVERS: dict[str, Solver] = {"spectral": spectral, "sgd": sgd}
MOST_WORKSPACE_BYTES = 8 * 2**30


def new_model(
    estimator: Any,
    settings: Settings,
    counts: Counts,
    columns: Columns | None,
    seed: int | None = None,
) -> Model:
    """Return a model without memory for rows of these counts, or refuse their size."""
    solver, classes = SOLVERS[settings.solver], estimator.classes_
    needed = solver.workspace_bytes(settings, counts)
    if needed > MOST_WORKSPACE_BYTES:
        n_vectors = settings.basis_size(counts.n_labeled, counts.n_unlabeled)
        raise ValueError(
            f"budget_labeled={settings.budget_labeled} and budget_unlabeled="
            f"{settings.budget_unlabeled} allow {n_vectors} support vectors here, "
            f"whose matrices need {needed / 2**30:.1f} GiB of memory; the limit is "
            f"{MOST_WORKSPACE_BYTES // 2**30} GiB. Lower the budgets."
        )
    return Model(
        solver,
        with_class_shares(settings, estimator.class_prior, classes),
        counts,
        class_factors(estimator.class_weight, classes, counts.class_totals),
        draw_seed(estimator.random_state) if seed is None else seed,
        columns,
    )


def prepare_rows(rows: Rows, settings: Settings) -> tuple[Rows, Columns | None]:
    """Return the distinct rows in the metric's coordinates, and its column summary."""
    columns = summarize_columns(rows) if settings.metric == "learned" else None
    metric = Metric.of(settings.metric, columns)
    rows = distinct(in_metric(rows, metric))
    warn_of_scales(sample_rows(rows), settings.metric)
    return rows, columns


def add_batch(
    estimator: Any, settings: Settings, past: Model | None, rows: Rows
) -> Model:
    """Return the model of a stream after one more batch."""
    counts = Counts.of(rows, len(estimator.classes_))
    columns = past.columns if past else None
    if settings.metric == "learned" and len(rows):
        columns = summarize_columns(rows, columns)
    if past is None:
        model = new_model(estimator, settings, counts, columns)
    else:
        model = new_model(estimator, settings, past.counts + counts, columns, past.seed)
        model.memory = _in_new_warp(past, model)
    rows = in_metric(rows, model.metric)
    model.memory = model.solver.update(model, rows, estimator.n_jobs)

    n_before = model.counts.n_rows - len(rows)
    if n_before < FEWEST_ROWS <= model.counts.n_rows:
        seen = (
            rows if len(rows) >= FEWEST_ROWS else model.solver.kept_rows(model.memory)
        )
        warn_of_scales(sample_rows(seen), settings.metric)
    return model


def add_classes(past: Model, positions: Array, n_classes: int) -> Model:
    """Return the model in which class code i has become `positions[i]`."""
    totals = np.zeros(n_classes)
    totals[positions] = past.counts.class_totals
    memory = past.solver.add_classes(past.memory, positions, n_classes)
    counts = replace(past.counts, class_totals=totals)
    return replace(past, counts=counts, memory=memory, solved=None)


def check_same_method(settings: Settings, past: Settings) -> None:
    """Refuse the changes that a stream's memory cannot follow."""
    for name in ("solver", "metric"):
        if getattr(settings, name) != getattr(past, name):
            raise ValueError(
                f"{name} was {getattr(past, name)!r} so far and cannot change in "
                "mid-stream. Call fit, or start again from a clone."
            )


def _in_new_warp(past: Model, model: Model) -> Any:
    """Return the past sketch, moved to where the new columns' summary puts it."""
    old, new = past.metric.warp, model.metric.warp
    if old is None or new is None or model.columns is past.columns:
        return past.memory
    return past.memory.mapped(lambda centers: new(old.inverse(centers)))
