"""The stochastic solver behind the interface of `model.Solver`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import scipy.sparse as sp

from skadanorm._base.progress import Progress
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.model.calibration import calibrate
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.model.state import Counts, Model
from skadanorm._s3vm.sgd import solver
from skadanorm._s3vm.sgd.state import SGDState, calibration_sample, expansion, start
from skadanorm._s3vm.sgd.state import add_classes as add_classes
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import (
    Prototypes,
    Rows,
    concatenate,
    is_mostly_zero,
)
from skadanorm._s3vm.sketch.spacing import Spacing, fixed_gamma

# The width follows a stream until this many rows are in: a first batch may be one row.
SETTLING_ROWS = 256
MOST_WIDTH_PROTOTYPES = 1000
# Humbler than the default solver's. Stored streams that have not predicted rely on it.
SLOPE, FLOORS = 1.5, (0.01, 0.15)

from_record = SGDState.from_record


def workspace_bytes(settings: Settings, counts: Counts) -> int:
    """Return the peak size of the solver's matrices."""
    return solver.workspace_bytes(settings, counts.n_rows)


def n_steps() -> None:
    """Only the solver knows whether another stretch of steps comes."""


def fit(model: Model, rows: Rows, progress: Progress, n_jobs: int | None) -> Model:
    """Learn from all the rows, and report after each stretch of steps."""
    for state in _train(model, rows):
        fitted = replace(model, memory=state)
        progress.begin_step("steps")
        if progress.end_step(f"{state.n_steps} steps", partial(dict, _model=fitted)):
            break
    fitted.expansion()
    return fitted


def update(model: Model, rows: Rows, n_jobs: int | None) -> SGDState:
    """Return the state after a batch."""
    return deque(_train(model, rows), maxlen=1).pop()


def solve(model: Model) -> Expansion:
    """Return the averaged iterate, with calibrated probabilities."""
    state = model.memory
    vectors, dual_coef = expansion(state)
    scores, codes, weights = calibration_sample(state)
    totals = state.class_totals * model.class_factors
    targets = np.eye(len(totals))[codes] * weights[:, np.newaxis]
    vectors = _as_prototypes(vectors, np.ones(vectors.shape[0])).centers
    return Expansion(
        (vectors,),
        sp.issparse(vectors),
        dual_coef,
        np.zeros(len(dual_coef)),
        calibrate(scores, targets, SLOPE, totals, FLOORS),
        state.gamma,
        state.C,
        state.C_graph,
        state.n_steps,
        model.metric,
    )


def has_learned(memory: SGDState) -> bool:
    """Return whether any step was taken."""
    return memory.n_steps > 0


def _train(model: Model, rows: Rows) -> Iterator[SGDState]:
    settings, factors = model.settings, model.class_factors
    state = model.memory or start(rows.X.shape[1], len(factors), model.seed)
    if settings.C_graph == 0:
        rows = rows.take(rows.codes >= 0)
    gamma = _choose_gamma(state, rows, settings)
    return solver.train(state, rows, factors, settings, gamma)


def _choose_gamma(state: SGDState, rows: Rows, settings: Settings) -> float:
    if isinstance(settings.gamma, float):
        return settings.gamma
    past = state.past_labeled, state.past_unlabeled
    is_settled = sum(reservoir.n_seen for reservoir in past) >= SETTLING_ROWS
    if len(rows) == 0 or (is_settled and state.gamma > 0):
        return state.gamma
    # As many prototypes as support vectors, so that a small budget gets wide kernels.
    size = min(settings.basis_size(len(rows), len(rows)), MOST_WIDTH_PROTOTYPES)
    rows = replace(rows, codes=np.zeros_like(rows.codes))
    batch = cluster_rows(rows, size, is_mostly_zero(rows), [state.seed], None)
    earlier = (
        _as_prototypes(p.vectors, p.weights[:MOST_WIDTH_PROTOTYPES]) for p in past
    )
    prototypes = reduce(concatenate, earlier, batch)
    gamma = fixed_gamma(settings.gamma, prototypes)
    if gamma is None:
        spacing = Spacing.of(prototypes)
        gamma = spacing.local_gamma / spacing.unit
    return float(gamma)


def _as_prototypes(vectors: Matrix, weights: Array) -> Prototypes:
    """Return the first rows, one for each weight, in the layout that suits them.

    That goes by content, not container: only dense centres stay precise far from zero.
    """
    indices = np.arange(len(weights))
    rows = Rows(vectors, indices, np.zeros_like(indices), weights)
    return rows.as_prototypes(is_mostly_zero(rows))
