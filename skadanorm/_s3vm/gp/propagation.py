"""Expectation propagation, and the hyperparameters that its evidence favours.

For two classes this is section 3.6 of Rasmussen and Williams (2006), with all sites
updated at once. With more, a site matches the moments along its label's direction and
has the same precision in the others, so one factorisation serves all classes. The
copies of a label share one site.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.likelihood import class_probabilities, label_moments
from skadanorm._s3vm.metric.evidence import INTERCEPT_VARIANCE

# Few, with a pull towards the start: ten labels cannot rank the kernels.
N_SWEEPS, WARM_SWEEPS = 6, 5
# The pull of the variances towards where they start, in labels.
HYPERPRIOR_WEIGHT = 0.4
# The beta prior of the rate of label noise: so many labels, so many of them random.
FLIP_PRIOR = (30, 0.6)
DAMPING = 0.2  # sites that move at once overshoot

# Some labels, and each kernel among all labels as it was made without those.
Fold = tuple[Array | slice, list[Array]]


@dataclass(frozen=True)
class Approximation:
    """Where the propagation stands."""

    variances: Array  # of the kernels, and last of the noise; their sum is 1
    sites: Array  # a row of precisions, and one of precisions times means
    left_out: Array  # each label's cavity means over their deviation, noise included
    cavity_variances: Array
    flips: Array  # the probability that each label was drawn at random
    suspicions: Array  # and that it is wrong, since it may be right by chance


def propagate(
    folds: list[Fold],
    labels: Labels,
    expected: Array,
    constrain: Callable[[Array], Array],
    sites: Array | None = None,
    prior_means: Array | float = 0,
) -> Approximation:
    """Update the sites and the hyperparameters in turn.

    The variances start at the `expected` ones. `constrain` returns the nearest that are
    allowed. The sites are those of the process less its prior means.
    """
    variances = constrain(np.maximum(expected, 1e-3))
    flip_rate = FLIP_PRIOR[1] / FLIP_PRIOR[0]
    means, spreads = 0 * labels.directions, np.full(len(labels), 1 - variances[-1])
    n_sweeps = N_SWEEPS if sites is None else WARM_SWEEPS
    if sites is None:
        sites = _match_moments(
            means, prior_means, spreads, labels, variances[-1], flip_rate
        )[0]
    for _ in range(n_sweeps):
        traces, intercept = np.zeros((2, len(variances))), 0 * means[:1]
        for members, grams in folds:
            whitener, duals = condition(mixture(grams, variances), sites, labels)
            precision = lapack.dlauum(whitener, lower=True, overwrite_c=True)[0]
            diagonal = precision.diagonal()
            cavities = _cavities(diagonal, duals, sites, labels)
            means[members], spreads[members] = (each[members] for each in cavities)
            traces[:, :-1] += _kernel_traces(grams, members, precision, duals)
            of_noise = _noise_traces(diagonal, duals, sites, labels)
            traces[:, -1] += of_noise[:, members].sum(axis=1)
            intercept += INTERCEPT_VARIANCE * duals.sum(axis=0) / len(folds)
        # The kernels are centred and the variances sum to 1, so these are the shares.
        chances = flip_rate * class_probabilities(intercept)[0][labels.codes]
        matched, *left_out = _match_moments(
            means,
            prior_means,
            spreads,
            labels,
            variances[-1],
            chances / (1 - flip_rate),
        )
        sites = DAMPING * sites + (1 - DAMPING) * matched
        variances = constrain(_raise_evidence(variances, traces, expected, labels))
        n_flips = labels.copies @ left_out[2] + FLIP_PRIOR[1]
        flip_rate = n_flips / (labels.copies.sum() + FLIP_PRIOR[0])
    return Approximation(variances, sites, *left_out)


def mixture(blocks: list[Array], variances: Array) -> Array:
    """Return the prior covariance, given the same block of each kernel."""
    total = np.full(blocks[0].shape, INTERCEPT_VARIANCE, np.float32)
    for block, variance in zip(blocks, variances[:-1].astype(np.float32), strict=True):
        total += variance * block
    return total


def condition(gram: Array, sites: Array, labels: Labels) -> tuple[Array, Array]:
    """Return W and the duals of the posterior that these sites give.

    At a point of covariances k with the labels, the means are `k @ duals`, and the
    labels remove `|W k|^2` of the variance (algorithm 3.6).
    """
    roots = np.sqrt(sites[0])
    scaled = gram * roots
    scaled *= roots[:, np.newaxis]
    # This outweighs the rounding of a float32 kernel.
    jitter = 1e-6 * np.sqrt(len(roots)) * scaled.diagonal()
    scaled.flat[:: len(roots) + 1] += 1 + jitter
    factor = cholesky(scaled.T, lower=True, overwrite_a=True, check_finite=False)
    whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    whitener *= roots
    site_means = labels.directions * (sites[1] / sites[0])[:, np.newaxis]
    return whitener, whitener.T @ (whitener @ site_means)


def _cavities(
    diagonal: Array, duals: Array, sites: Array, labels: Labels
) -> tuple[Array, Array]:
    """Return the means and the variance at each label, without one of its copies."""
    # Equation 5.12 leaves out the whole site. The other copies are then put back.
    variances = np.maximum(1 / diagonal - 1 / sites[0], 0)
    others = sites * (1 - 1 / np.maximum(labels.copies, 1))
    along = sites[1] / sites[0] + variances * others[1]
    means = labels.directions * along[:, np.newaxis] - duals / diagonal[:, np.newaxis]
    shrinkage = 1 + variances * others[0]
    return means / shrinkage[:, np.newaxis], variances / shrinkage


def _match_moments(
    means: Array,
    prior_means: Array | float,
    variances: Array,
    labels: Labels,
    noise: float,
    by_flip: Array | float,
) -> tuple[Array, Array, Array, Array, Array]:
    """Return the sites that give these cavities the moments of their labels.

    `by_flip` is a label's prior odds of being random, times its chance if it is. The
    last four fields of an `Approximation` are returned too.
    """
    deviations = np.sqrt(variances + noise / labels.precisions)
    scores = (prior_means + means) / deviations[:, np.newaxis]
    probabilities, slopes, curvatures = label_moments(scores, labels.codes)
    flips = by_flip / (by_flip + probabilities) * ~labels.is_confirmed
    suspicions = flips * (1 - probabilities)
    flips *= labels.has_peers  # a class's only label is all that there is to learn from

    # The slope is exact. The true curvature is lower, but can be negative.
    lengths = deviations * labels.own_part
    slopes, curvatures = (1 - flips) * slopes / lengths, (1 - flips) * curvatures
    curvatures = np.maximum(curvatures / lengths**2, 1e-4)  # keeps a site's mean finite
    kept = np.maximum(1 - variances * curvatures, 1e-3)
    along = (means * labels.directions).sum(axis=1)
    sites = np.array([curvatures, slopes + along * curvatures]) * labels.copies / kept
    return sites, scores, variances.copy(), flips, suspicions


def _kernel_traces(
    grams: list[Array], members: Array | slice, precision: Array, duals: Array
) -> Array:
    """Return what each kernel explains of these labels, and is expected to.

    Their difference is twice the evidence's slope in its variance (equation 5.27).
    """
    lower, duals = precision.astype(np.float32), duals.astype(np.float32)
    parts = duals[members] @ duals.T, (lower + np.tril(lower, -1).T)[members]
    return np.array(
        [[np.vdot(gram[members], part) for gram in grams] for part in parts]
    )


def _noise_traces(diagonal: Array, duals: Array, sites: Array, labels: Labels) -> Array:
    """Return the same for each label's noise, which its copies do not share."""
    copies = np.maximum(labels.copies, 1)
    traces = (duals**2).sum(axis=1), diagonal + (copies - 1) * sites[0]
    return np.array(traces) / (copies * labels.precisions)


def _raise_evidence(
    variances: Array, traces: Array, prior: Array, labels: Labels
) -> Array:
    """Take one of MacKay's multiplicative updates."""
    explained, expected = variances * np.maximum(traces, 1e-30)
    expected *= len(labels.counts) - 1
    explained *= expected.sum() / explained.sum()  # the likelihood sees no common scale
    pulled = variances * explained + HYPERPRIOR_WEIGHT * prior
    return pulled / (expected + HYPERPRIOR_WEIGHT)
