"""Expectation propagation, and the hyperparameters that its evidence favours.

For two classes this is section 3.6 of Rasmussen and Williams (2006), with all sites
updated at once. With more, a site matches the moments along its label's direction and
has the same precision in the others, so one factorisation serves all classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, lapack

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.likelihood import class_probabilities, label_moments

INTERCEPT_VARIANCE = 0.3  # beside kernels and noise whose variances sum to 1
START_NOISE = 0.15
LEAST_NOISE = 1e-3
# The pull of the hyperparameters towards where they start, in labels.
MIXING_PRIOR = 0.4
START_FLIP_RATE, FLIP_PRIOR = 0.02, 30
DAMPING = 0.2  # sites that move at once overshoot
LEAST_PRECISION = 1e-4  # keeps the mean of a site that says nothing finite


@dataclass(frozen=True)
class Hyperparameters:
    """The variances of the kernels and of the noise, and the share of stray labels.

    Such a label is drawn from the classes' shares, whatever its row.
    """

    weights: Array
    noise: float
    flip_rate: float


@dataclass(frozen=True)
class Hyperprior:
    """What is expected of the hyperparameters, and what the settings fix."""

    odds: Array  # of each kernel
    is_graph: Array
    graph_share: float | None = None
    noise_ratio: float | None = None  # to the kernels' variance

    @property
    def center(self) -> Array:
        """The expected variances of the kernels, and of the noise."""
        return np.append(self.odds / self.odds.sum() * (1 - START_NOISE), START_NOISE)

    def start(self) -> Hyperparameters:
        """Return the values to assume before any label."""
        return self.constrain(np.maximum(self.center, 1e-3), START_FLIP_RATE)

    def constrain(self, variances: Array, flip_rate: float) -> Hyperparameters:
        """Return the nearest values that are allowed. The noise comes last."""
        weights, is_graph = variances[:-1] / variances[:-1].sum(), self.is_graph
        if self.graph_share is not None and is_graph.any():
            weights[is_graph] *= self.graph_share / weights[is_graph].sum()
            weights[~is_graph] *= (1 - self.graph_share) / weights[~is_graph].sum()
        ratio = self.noise_ratio or variances[-1] / variances[:-1].sum()
        ratio = float(np.clip(ratio, LEAST_NOISE, 1 / LEAST_NOISE))
        weights = np.maximum(weights, 1e-12) / (1 + ratio)
        return Hyperparameters(weights, ratio / (1 + ratio), flip_rate)


@dataclass(frozen=True)
class Sites:
    """Each label's Gaussian stand-in: a precision, and that times its mean."""

    precisions: Array
    shifts: Array


@dataclass(frozen=True)
class Gaussian:
    """The posterior that sites give, from the kernel between their nodes."""

    gram: Array
    sites: Sites
    labels: Labels

    @cached_property
    def whitener(self) -> Array:
        """W, such that the labels remove |W k|^2 of the variance at a point."""
        roots = np.sqrt(self.sites.precisions)
        scaled = self.gram * roots * roots[:, np.newaxis]
        # This outweighs the rounding of a float32 kernel.
        jitter = 1e-6 * np.sqrt(len(roots)) * scaled.diagonal()
        scaled.flat[:: len(roots) + 1] += 1 + jitter
        factor = cholesky(scaled.T, lower=True, overwrite_a=True, check_finite=False)
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0] * roots

    @cached_property
    def precision(self) -> Array:
        """The inverse of the covariance of the sites' means."""
        lower = lapack.dlauum(self.whitener, lower=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(lower) + 1] /= 2
        return inverse

    @cached_property
    def duals(self) -> Array:
        """The coefficients of the labels' kernels in the mean, a column a class."""
        return self.precision @ self._site_means

    def cavities(self) -> tuple[Array, Array]:
        """Return the mean and variance at each labeled node, without its own site."""
        spreads = 1 / self.precision.diagonal()
        variances = np.maximum(spreads - 1 / self.sites.precisions, 0)
        return self._site_means - self.duals * spreads[:, np.newaxis], variances

    @cached_property
    def _site_means(self) -> Array:
        lengths = self.sites.shifts / self.sites.precisions
        return self.labels.directions * lengths[:, np.newaxis]


@dataclass(frozen=True)
class Fold:
    """Each kernel among all labeled nodes, made without the labels of the members."""

    members: Array | slice
    grams: list[Array]


@dataclass(frozen=True)
class LeftOut:
    """What the other labels say of each label."""

    scores: Array  # the cavity's mean over its deviation, noise included
    variances: Array
    flips: Array  # the probability that it is a stray
    suspicions: Array  # and that it is wrong, since a stray may be right by chance


@dataclass(frozen=True)
class Approximation:
    """Where the propagation stands."""

    hyperparameters: Hyperparameters
    sites: Sites
    left_out: LeftOut


def propagate(
    folds: list[Fold],
    labels: Labels,
    hyperprior: Hyperprior,
    n_sweeps: int,
    sites: Sites | None = None,
) -> Approximation:
    """Update the sites and the hyperparameters in turn."""
    values = hyperprior.start()
    if sites is None:
        means = np.zeros((len(labels), labels.n_classes))
        variances = np.full(len(labels), values.weights.sum())
        sites = _match_moments(means, variances, labels, values, means[0])[0]
    for _ in range(n_sweeps):
        means, variances = np.empty_like(labels.directions), np.empty(len(labels))
        traces = np.zeros((2, len(values.weights) + 1))
        intercept = np.zeros(labels.n_classes)
        for fold in folds:
            gaussian = Gaussian(mixture(fold.grams, values.weights), sites, labels)
            cavities, members = gaussian.cavities(), fold.members
            means[members], variances[members] = (each[members] for each in cavities)
            traces += _traces(fold, gaussian)
            intercept += INTERCEPT_VARIANCE * gaussian.duals.sum(axis=0) / len(folds)
        matched, left_out = _match_moments(means, variances, labels, values, intercept)
        sites = Sites(
            DAMPING * sites.precisions + (1 - DAMPING) * matched.precisions,
            DAMPING * sites.shifts + (1 - DAMPING) * matched.shifts,
        )
        values = _raise_evidence(values, traces, left_out, labels, hyperprior)
    return Approximation(values, sites, left_out)


def mixture(blocks: list[Array], weights: Array) -> Array:
    """Return the prior covariance, given the same block of each kernel."""
    total = np.full(blocks[0].shape, INTERCEPT_VARIANCE, np.float32)
    for block, weight in zip(blocks, weights.astype(np.float32), strict=True):
        total += weight * block
    return total


def _match_moments(
    means: Array,
    variances: Array,
    labels: Labels,
    values: Hyperparameters,
    intercept: Array,
) -> tuple[Sites, LeftOut]:
    """Return the sites that, with these cavities, have the moments of the labels."""
    deviations = np.sqrt(variances + values.noise / labels.weights)
    scores = means / deviations[:, np.newaxis]
    probabilities, slopes, curvatures = label_moments(scores, labels.codes)
    # The kernels are centred and the variances sum to 1, so the intercept gives these.
    shares = class_probabilities(intercept[np.newaxis])[0]
    by_flip = values.flip_rate * shares[labels.codes] * ~labels.is_confirmed
    flips = by_flip / (by_flip + (1 - values.flip_rate) * probabilities)
    suspicions = flips * (1 - probabilities)
    flips *= labels.has_peers  # a class's only label is all that there is to learn from

    # The slope is exact. The true curvature is lower, but can be negative.
    lengths = deviations * labels.own_part
    slopes, curvatures = (1 - flips) * slopes / lengths, (1 - flips) * curvatures
    curvatures = np.maximum(curvatures / lengths**2, LEAST_PRECISION)
    kept = np.maximum(1 - variances * curvatures, LEAST_NOISE)
    along = (means * labels.directions).sum(axis=1)
    sites = Sites(curvatures / kept, (slopes + along * curvatures) / kept)
    return sites, LeftOut(scores, variances, flips, suspicions)


def _traces(fold: Fold, gaussian: Gaussian) -> Array:
    """Return what each kernel, then the noise, explains and is expected to.

    Their difference is twice the evidence's slope in its variance (equation 5.27).
    """
    members, duals = fold.members, gaussian.duals.astype(np.float32)
    precision, noises = gaussian.precision, 1 / gaussian.labels.weights[members]
    parts = duals[members] @ duals.T, precision[members].astype(np.float32)
    traces = [[np.vdot(gram[members], part) for part in parts] for gram in fold.grams]
    diagonals = (duals**2).sum(axis=1), precision.diagonal()
    return np.transpose([*traces, [each[members] @ noises for each in diagonals]])


def _raise_evidence(
    values: Hyperparameters,
    traces: Array,
    left_out: LeftOut,
    labels: Labels,
    hyperprior: Hyperprior,
) -> Hyperparameters:
    """Take one of MacKay's updates of the variances, and an EM step of the flips."""
    variances = np.append(values.weights, values.noise)
    explained, expected = variances * np.maximum(traces, 1e-30)
    expected *= labels.n_classes - 1
    explained *= expected.sum() / explained.sum()  # the likelihood sees no common scale
    variances = variances * explained + MIXING_PRIOR * hyperprior.center
    variances /= expected + MIXING_PRIOR
    n_flips = left_out.flips.sum() + FLIP_PRIOR * START_FLIP_RATE
    return hyperprior.constrain(variances, n_flips / (len(labels) + FLIP_PRIOR))
