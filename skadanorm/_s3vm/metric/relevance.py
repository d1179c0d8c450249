"""The columns and directions that the labels care about.

This is automatic relevance determination, stopped early: a few multiplicative steps up
the marginal likelihood of a Gaussian process. doc/learned_metric.rst has the method.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.utils.sparsefuncs import mean_variance_axis

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import dense_columns, scale_columns, select_columns
from skadanorm._s3vm.metric.evidence import (
    by_column,
    evidence_forms,
    held_out_error,
)
from skadanorm._s3vm.metric.origin import deal
from skadanorm._s3vm.metric.stretch import Stretch

# The likelihood's maximum fits the noise in a few labels, so the steps stop short.
ROUNDS = 3
STEP = 0.7
LARGEST_STEP = 3.0  # in the logarithm of a weight: the slope says little beyond it
# A column with this share of the largest variance, such as a category of one row in
# seven, is believed by half: in its starting weight, and in what it explains. Or a rare
# category would earn weight from a single label.
RARE_VARIANCE = 0.25
# Columns in which the labeled rows do not differ share the weight of this many labels.
PRIOR_LABELS = 5
# Links cost the cube of the columns that they join.
MOST_LINKED = 128
# A column that is zero in more of the labeled rows shows too little of its links,
# and linking it would fill a sparse table.
LINKED_ZEROS = 0.75
# The share of the linked columns' metric that is learned anew. The rest is a floor.
LINK_SHARE = 0.8
N_FOLDS = 3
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


def learn_components(
    centers: Matrix, codes: Array, weights: Array
) -> tuple[Matrix, list[tuple[Array, Matrix]]]:
    """Return the metric's root, which keeps the total variance of these rows.

    Folds of the labels are returned too, each with the root that the others gave. They
    choose how far to go: a metric that had seen them would have fitted their noise. The
    weights are about 1 for an ordinary label. Some codes may not occur.
    """
    (n_labels, width), everyone = centers.shape, np.ones(len(codes), bool)
    varying, rows = _varying_columns(centers)
    indicators = codes[:, np.newaxis] == np.unique(codes)
    if len(varying) == 0 or indicators.shape[1] < 2:
        even = Stretch.of(np.ones(width)).components()
        return even, [(everyone, even)]
    labels = _Labels(rows, indicators - 1 / indicators.shape[1], weights)

    def root(stretch: Stretch) -> Matrix:
        trace = (stretch.scales**2).sum() + (stretch.links**2).sum()
        unseen = trace * PRIOR_LABELS / (n_labels + PRIOR_LABELS)
        scales = np.full(width, np.sqrt(unseen / width))
        scales[varying] = stretch.scales
        return Stretch(scales, varying[stretch.linked], stretch.links).components()

    folds, path = deal(codes, N_FOLDS, rows), _Path.of(labels)
    rounds = np.eye(ROUNDS + 1)
    if np.bincount(folds, minlength=N_FOLDS).min() < 2:
        whole = root(Stretch.of(path.scales(rounds.mean(axis=0))))
        return whole, [(everyone, whole)]
    masks = [folds == fold for fold in range(N_FOLDS)]
    paths = [_Path.of(labels.take(~held)) for held in masks]

    def stretches(mix: Array, has_links: bool = False) -> list[Stretch]:
        pairs = zip(masks, paths, strict=True)
        return [_stretch(labels.take(~m), p.scales(mix), has_links) for m, p in pairs]

    def error(stretches: list[Stretch]) -> float:
        return ROUNDING + sum(
            held_out_error(stretch(rows), labels.targets, weights, held)
            for held, stretch in zip(masks, stretches, strict=True)
        )

    # The held-out labels' likelihood, under Gaussian noise of the best variance.
    mix = softmax(-n_labels / 2 * np.log([error(stretches(one)) for one in rounds]))
    plain, linked = stretches(mix), stretches(mix, has_links=True)
    has_links = error(linked) < error(plain) - ROUNDING
    held_out = zip(masks, map(root, linked if has_links else plain), strict=True)
    return root(_stretch(labels, path.scales(mix), has_links)), list(held_out)


@dataclass(frozen=True)
class _Path:
    """The columns' weights at the start and after each round, each summing to 1."""

    weights: Array
    variances: Array

    @classmethod
    def of(cls, labels: _Labels) -> "_Path":
        """Raise a column's weight as far as it explains more than chance would."""
        variances = _variances(labels.rows) + ROUNDING
        beliefs = variances / (variances + RARE_VARIANCE * variances.max())
        metrics = [beliefs]
        for _ in range(ROUNDS):
            ratios = _evidence_ratios(labels, metrics[-1])
            steps = np.clip(STEP * (beliefs * ratios - 1), -LARGEST_STEP, LARGEST_STEP)
            metrics.append(metrics[-1] * np.exp(steps))
        return cls(np.array([metric / metric.sum() for metric in metrics]), variances)

    def scales(self, mix: Array) -> Array:
        """Return the columns' scales for this mix of the rounds."""
        return np.sqrt(_keeping_variance(mix @ self.weights, self.variances))


def _evidence_ratios(labels: _Labels, metric: Array) -> Array:
    """Return what each column explains, over what it is expected to."""
    forms = labels.forms(np.sqrt(metric))
    explained, expected = (by_column(form, labels.rows) for form in forms)
    expected = np.maximum(expected, ROUNDING)
    # Each as a share of its sum, which leaves the kernel's height and width out.
    found = metric @ np.maximum(explained, 0)
    if found < ROUNDING:
        return np.ones(len(metric))
    return (explained / found) / (expected / (metric @ expected))


def _stretch(labels: _Labels, scales: Array, has_links: bool) -> Stretch:
    """Links do for any direction in the leading columns what a round does for one."""
    if not has_links or len(linked := _leading_columns(labels.rows, scales)) < 2:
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


def _of_eigenvalues(matrix: Array, function: Callable[[Array], Array]) -> Array:
    """Apply the function to a symmetric matrix that should be positive definite."""
    values, axes = np.linalg.eigh(matrix)
    return (axes * function(np.maximum(values, np.finfo(float).eps ** 2))) @ axes.T
