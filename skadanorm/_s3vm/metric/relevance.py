"""The columns and directions that the labels care about.

This is automatic relevance determination, stopped early: a few multiplicative steps up
the marginal likelihood of a Gaussian process. doc/learned_metric.rst has the method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from sklearn.utils.sparsefuncs import mean_variance_axis

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import dense_columns, scale_columns, select_columns
from skadanorm._s3vm.metric.evidence import (
    by_column,
    evidence_forms,
    held_out_error,
    laplace_gamma,
)
from skadanorm._s3vm.metric.stretch import Stretch

__all__ = ["laplace_gamma", "learn_components"]

# The likelihood's maximum fits the noise in a few labels, so the steps stop short.
ROUNDS = 3
STEP = 0.7
LARGEST_STEP = 3.0  # in the logarithm of a weight: the slope says little beyond it
# A column with this share of the largest variance, such as a category of one row in
# seven, is believed by half: in its starting weight, and in what it explains. Or a rare
# category would earn weight from a single label.
RARE_VARIANCE = 0.25
PRIOR_LABELS = 5  # the starting weights count as this many labels
# Links cost the cube of the columns that they join.
MOST_LINKED = 128
# A column that is zero in more of the labeled rows shows too little of its links,
# and linking it would fill a sparse table.
LINKED_ZEROS = 0.75
# The share of the linked columns' metric that is learned anew. The rest is a floor.
LINK_SHARE = 0.8
N_FOLDS = 2
# Coordinates and targets are of order 1, so a sum of squares below this is rounding.
ROUNDING = 1e-12


@dataclass(frozen=True)
class _Labels:
    """Labeled rows, with each class's centred indicator as a column of targets."""

    rows: Matrix
    targets: Array
    weights: Array

    def take(self, which: Array) -> "_Labels":
        return _Labels(self.rows[which], self.targets[which], self.weights[which])

    def forms(self, scales: Array) -> tuple[Array, Array]:
        scaled = scale_columns(self.rows, scales)
        return evidence_forms(scaled, self.targets, self.weights)


def learn_components(centers: Matrix, codes: Array, weights: Array) -> Matrix:
    """Return the metric's root, which keeps the total variance of these rows.

    The weights are about 1 for an ordinary label. Some codes may not occur.
    """
    n_labels, width = centers.shape
    varying, rows = _varying_columns(centers)
    indicators = codes[:, np.newaxis] == np.unique(codes)
    if len(varying) == 0 or indicators.shape[1] < 2:
        return Stretch.of(np.ones(width)).components()
    labels = _Labels(rows, indicators - 1 / indicators.shape[1], weights)
    stretch = Stretch.of(_column_scales(labels))
    if _links_help(labels, codes):
        stretch = _with_links(labels, stretch.scales)

    # The labels say nothing of the other columns, which share the prior's weight.
    trace = (stretch.scales**2).sum() + (stretch.links**2).sum()
    scales = np.full(width, np.sqrt(_prior_share(n_labels) * trace / width))
    scales[varying] = stretch.scales
    return replace(stretch, scales=scales, linked=varying[stretch.linked]).components()


def _column_scales(labels: _Labels) -> Array:
    """Raise a column's weight as far as it explains more than chance would."""
    variances = _variances(labels.rows) + ROUNDING
    metric = beliefs = variances / (variances + RARE_VARIANCE * variances.max())
    for _ in range(ROUNDS):
        explained, expected = (
            by_column(form, labels.rows) for form in labels.forms(np.sqrt(metric))
        )
        expected = np.maximum(expected, ROUNDING)
        found = metric @ np.maximum(explained, 0)
        if found < ROUNDING:
            break
        # Each as a share of its sum, which leaves the kernel's height and width out.
        ratios = (explained / found) / (expected / (metric @ expected))
        steps = np.clip(STEP * (beliefs * ratios - 1), -LARGEST_STEP, LARGEST_STEP)
        metric = metric * np.exp(steps)
    prior = _prior_share(len(labels.weights))
    metric = (1 - prior) * metric / metric.sum() + prior * beliefs / beliefs.sum()
    return np.sqrt(_keeping_variance(metric, variances))


def _with_links(labels: _Labels, scales: Array) -> Stretch:
    """Do for every direction among the leading columns what a round does for one."""
    linked = _leading_columns(labels.rows, scales)
    if len(linked) < 2:
        return Stretch.of(scales)
    columns = dense_columns(labels.rows, linked) * scales[linked]
    columns -= columns.mean(axis=0)
    explained, expected = (columns.T @ f @ columns for f in labels.forms(scales))
    whitening = _of_eigenvalues(expected, lambda costs: (costs + costs.mean()) ** -0.5)
    ratios, axes = np.linalg.eigh(whitening @ explained @ whitening)
    ratios = _keeping_variance(np.maximum(ratios, 0), (columns @ axes).var(axis=0))
    metric = (axes * (1 - LINK_SHARE + LINK_SHARE * ratios)) @ axes.T
    links = _of_eigenvalues(metric * np.outer(scales[linked], scales[linked]), np.sqrt)
    others = scales.copy()
    others[linked] = 0
    return Stretch(others, linked, (links + links.T) / 2)


def _links_help(labels: _Labels, codes: Array) -> bool:
    """Compare on labels that neither the links nor the columns' scales have seen.

    Scales that had seen them would have picked the noise that suits them too.
    """
    if len(codes) < 2 * N_FOLDS:
        return False
    folds = np.empty(len(codes), np.intp)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % N_FOLDS
    gain = 0.0
    for held in folds == np.arange(N_FOLDS)[:, np.newaxis]:
        seen = labels.take(~held)
        scales = _column_scales(seen)
        without, linked = (
            held_out_error(stretch(labels.rows), labels.targets, labels.weights, held)
            for stretch in (Stretch.of(scales), _with_links(seen, scales))
        )
        gain += without - linked
    return gain > ROUNDING


def _leading_columns(rows: Matrix, scales: Array) -> Array:
    """Return the columns that add most to the distances, in order of position."""
    variances = _variances(rows)
    zeros = 1 - np.ravel((rows != 0).mean(axis=0))
    able = np.flatnonzero((variances > ROUNDING) & (zeros < LINKED_ZEROS))
    order = np.argsort(-(variances * scales**2)[able], kind="stable")
    return np.sort(able[order[:MOST_LINKED]])


def _varying_columns(centers: Matrix) -> tuple[Array, Matrix]:
    """Return the positions of the columns that are not constant, and those columns."""
    used = np.arange(centers.shape[1])
    if sp.issparse(centers):
        used = np.unique(centers.indices)
        if len(used) == 0:
            return used, centers
        centers = select_columns(centers, used)
    varies = _variances(centers) > ROUNDING
    return used[varies], centers[:, varies]


def _variances(rows: Matrix) -> Array:
    return mean_variance_axis(rows, 0)[1] if sp.issparse(rows) else rows.var(axis=0)


def _keeping_variance(weights: Array, variances: Array) -> Array:
    """Scale the weights so that the sum of the variances stays what it was."""
    weighted = weights @ variances
    return (
        weights * (variances.sum() / weighted)
        if weighted > 0
        else np.ones_like(weights)
    )


def _prior_share(n_labels: int) -> float:
    return PRIOR_LABELS / (n_labels + PRIOR_LABELS)


def _of_eigenvalues(matrix: Array, function: Callable[[Array], Array]) -> Array:
    """Apply the function to a symmetric matrix that should be positive definite."""
    values, axes = np.linalg.eigh(matrix)
    return (axes * function(np.maximum(values, np.finfo(float).eps ** 2))) @ axes.T
