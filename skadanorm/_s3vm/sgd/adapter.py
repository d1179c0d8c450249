"""The stochastic solver in the estimator's terms: a width in, an expansion out."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.calibration import calibrate
from skadanorm._s3vm.expansion import Expansion
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sgd import solver
from skadanorm._s3vm.sgd.state import (
    Reservoir,
    SGDState,
    calibration_sample,
    expansion,
)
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
MOST_WIDTH_CLUSTERS = 1000


def train(
    state: SGDState, rows: Rows, factors: Array, settings: Settings
) -> Iterator[SGDState]:
    """Learn from the rows, yielding a state after each stretch of steps."""
    if settings.C_graph == 0:
        rows = rows.take(rows.codes >= 0)
    gamma = _choose_gamma(state, rows, settings)
    return solver.train(state, rows, factors, settings, gamma)


def to_expansion(state: SGDState, factors: Array) -> Expansion:
    """Return the averaged iterate, with calibrated probabilities."""
    vectors, dual_coef = expansion(state)
    scores, codes, weights = calibration_sample(state)
    vectors = _in_suitable_layout(vectors)
    return Expansion(
        vectors,
        vectors[:0],
        dual_coef,
        np.zeros(len(dual_coef)),
        calibrate(scores, codes, weights, state.class_totals * factors, weights.sum()),
        state.gamma,
        state.C,
        state.C_graph,
        state.n_steps,
    )


def workspace_bytes(settings: Settings, n_rows: int) -> int:
    """Return the peak size of the solver's matrices."""
    return solver.workspace_bytes(settings, n_rows)


def _choose_gamma(state: SGDState, rows: Rows, settings: Settings) -> float:
    if isinstance(settings.gamma, float):
        return settings.gamma
    past = state.past_labeled, state.past_unlabeled
    is_settled = sum(reservoir.n_seen for reservoir in past) >= SETTLING_ROWS
    if len(rows) == 0 or (is_settled and state.gamma > 0):
        return state.gamma
    # As many clusters as support vectors, so that a small budget gets wide kernels.
    size = min(settings.basis_size(len(rows), len(rows)), MOST_WIDTH_CLUSTERS)
    rows = replace(rows, codes=np.zeros_like(rows.codes))
    batch = cluster_rows(rows, size, is_mostly_zero(rows), [state.seed], None)
    clusters = reduce(concatenate, map(_as_clusters, past), batch)
    gamma = fixed_gamma(settings.gamma, clusters)
    if gamma is None:
        geometry = Spacing(clusters)
        gamma = geometry.local_gamma / geometry.unit
    return float(gamma)


def _as_clusters(reservoir: Reservoir) -> Prototypes:
    indices = np.arange(min(len(reservoir.codes), MOST_WIDTH_CLUSTERS))
    rows = Rows(
        reservoir.vectors, indices, reservoir.codes[indices], reservoir.weights[indices]
    )
    return rows.as_prototypes(is_mostly_zero(rows))


def _in_suitable_layout(vectors: Matrix) -> Matrix:
    """Go by content, not container: only dense centres stay precise far from zero."""
    indices = np.arange(vectors.shape[0])
    rows = Rows(vectors, indices, np.zeros_like(indices), np.ones(len(indices)))
    return rows.as_prototypes(is_mostly_zero(rows)).centers
