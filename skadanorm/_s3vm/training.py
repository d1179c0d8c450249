"""Validated rows in, a model out: what `fit` and `partial_fit` do for any solver."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array
from skadanorm._data.weights import class_factors
from skadanorm._s3vm import spectral
from skadanorm._s3vm.metric.choice import SAMPLED_ROWS, sample_of, suitable_metric
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.model.settings import Settings, with_class_shares
from skadanorm._s3vm.model.state import Counts, Model, Solver
from skadanorm._s3vm.sgd import adapter as sgd
from skadanorm._s3vm.sketch.prototypes import Rows, concatenate
from skadanorm._s3vm.sketch.rows import in_metric, summarize_columns

SOLVERS: dict[str, Solver] = {"spectral": spectral, "sgd": sgd}
MOST_WORKSPACE_BYTES = 8 * 2**30


def new_model(
    estimator: Any, settings: Settings, counts: Counts, seed: int | None = None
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
    )


def columns_for(rows: Rows, settings: Settings) -> Quantiles | None:
    """Return the summary of the columns, if these rows get the learned metric."""
    name = settings.metric
    if name == "auto":
        name = suitable_metric(sample_of(rows.X, rows.indices))
    return summarize_columns(rows) if name == "learned" else None


def add_batch(
    estimator: Any, settings: Settings, past: Model | None, rows: Rows
) -> Model:
    """Return the model of a stream after one more batch.

    The first rows are kept as they came, and until there are enough to choose the
    metric by, each batch starts the stream afresh with all of them.
    """
    seed = past.seed if past else None
    if past and past.first_rows is not None:
        batch = rows.as_prototypes(sp.issparse(rows.X))
        rows, past = concatenate(past.first_rows, batch).as_rows(), None
    counts = Counts.of(rows, len(estimator.classes_))
    model = new_model(
        estimator, settings, past.counts + counts if past else counts, seed
    )
    if past is None:
        model.columns = columns_for(rows, settings)
        if settings.metric == "auto" and len(rows) < SAMPLED_ROWS:
            model.first_rows = deepcopy(rows.as_prototypes(sp.issparse(rows.X)))
    else:
        model.settings = replace(model.settings, metric=past.metric.name)
        model.memory = past.memory
        if past.columns is not None:
            model.columns = past.columns + summarize_columns(rows)
            old, new = past.metric.warp, model.metric.warp
            assert old and new
            model.memory = past.memory.mapped(lambda centers: new(old.inverse(centers)))
    model.memory = model.solver.update(
        model, in_metric(rows, model.metric), estimator.n_jobs
    )
    return model


def add_classes(past: Model, positions: Array, n_classes: int) -> Model:
    """Return the model in which class code i has become `positions[i]`."""
    totals = np.zeros(n_classes)
    totals[positions] = past.counts.class_totals
    return replace(
        past,
        counts=replace(past.counts, class_totals=totals),
        memory=past.solver.add_classes(past.memory, positions, n_classes),
        first_rows=past.first_rows and past.first_rows.recoded(positions),
        solved=None,
    )


def check_same_method(settings: Settings, past: Model) -> None:
    """Refuse the changes that a stream's memory cannot follow."""
    for name, old in ("solver", past.settings.solver), ("metric", past.metric.name):
        if getattr(settings, name) not in (old, "auto"):
            raise ValueError(
                f"{name} was {old!r} so far and cannot change in mid-stream. Call "
                "fit, or start again from a clone."
            )
