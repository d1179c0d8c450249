"""Choices made by the labels: Gaussian-process regression on the class signs.

Its marginal likelihood, the evidence, has a closed form and needs no held-out labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.sketch.spacing import Spacing, capped_weights
from skadanorm._s3vm.spectral.candidates import Candidate

OFFSET_VARIANCE = 0.3  # prior variance of the intercept, beside a kernel of variance 1
START_NOISE = 0.1
LEAST_NOISE = 1e-3
# Few updates and a pull towards the priors: ten labels cannot rank a dozen kernels.
MIXING_UPDATES = 6
MIXING_PRIOR = 1.0
LARGEST_HEAD_START = (
    1000  # from further behind, many labels could not bring a kernel back
)
NOISE_GRID = np.logspace(-3, 0.5, 8)
WIDTH_STEP = 2.5  # between the values of gamma that are tried


@dataclass(frozen=True)
class Targets:
    """Centred one-against-rest signs of the labeled nodes, and weights of mean 1."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, codes: Array, weights: Array, n_classes: int) -> "Targets":
        """Build them from class codes."""
        values = 2 * (np.eye(n_classes)[codes] - 1 / n_classes)
        weights = capped_weights(weights)
        return cls(values, np.maximum(weights / weights.mean(), 1e-9))

    def __len__(self) -> int:
        return len(self.weights)


def precision(kernel: Array, noises: Array) -> Array:
    """Invert the covariance of noisy observations of the kernel plus an intercept."""
    lower, _ = lapack.dpotri(_factorize(kernel, noises), lower=True, overwrite_c=True)
    inverse = lower + lower.T
    inverse.flat[:: len(noises) + 1] /= 2
    return inverse


def regress(kernel: Candidate, targets: Targets, noise: float) -> Array:
    """Return the posterior mean at every node. The labeled nodes come last."""
    labeled = kernel.matrix(slice(-len(targets), None))
    factor = _factorize(labeled, noise / targets.weights)
    duals = cho_solve((factor, True), targets.values, check_finite=False)
    return kernel.extend(duals) + OFFSET_VARIANCE * duals.sum(axis=0)


def left_out_scores(kernel: Candidate, targets: Targets, noise: float) -> Array:
    """Return the score that each labeled node would get without its own label."""
    labeled = kernel.matrix(slice(-len(targets), None))
    inverse = precision(labeled, noise / targets.weights)
    return targets.values - inverse @ targets.values / np.diag(inverse)[:, np.newaxis]


def mix_kernels(
    candidates: list[Candidate],
    priors: Array,
    targets: Targets,
    graph_share: float | None,
    noise: float | None,
) -> tuple[Array, float]:
    """Return the candidates' weights and the noise, by MacKay's evidence updates.

    The labeled nodes come last. A given `graph_share` or `noise` is held fixed.
    """
    n_labeled, n_free = len(targets), targets.values.shape[1] - 1
    labeled = slice(-n_labeled, None)
    blocks = np.empty((len(candidates), n_labeled**2), np.float32)
    for block, candidate in zip(blocks, candidates, strict=True):
        block[:] = candidate.matrix(labeled).ravel()
    is_graph = np.array([candidate.is_graph for candidate in candidates])
    start = np.append(priors / priors.sum(), START_NOISE)

    def constrain(variances: Array) -> Array:
        weights = variances[:-1] / variances[:-1].sum()
        if graph_share is not None and is_graph.any():
            weights[is_graph] *= graph_share / weights[is_graph].sum()
            weights[~is_graph] *= (1 - graph_share) / weights[~is_graph].sum()
        learned = max(variances[-1] / variances[:-1].sum(), LEAST_NOISE)
        return np.append(
            np.maximum(weights, 1e-12), learned if noise is None else noise
        )

    def traces(matrix: Array) -> Array:
        of_kernels = blocks @ matrix.astype(np.float32).ravel()
        return np.append(
            np.maximum(of_kernels, 0), np.diag(matrix) @ (1 / targets.weights)
        )

    capped = np.minimum(priors, LARGEST_HEAD_START * priors.min())
    variances = constrain(np.append(capped / capped.sum(), START_NOISE))
    for _ in range(MIXING_UPDATES):
        kernel = (variances[:-1].astype(np.float32) @ blocks).reshape(n_labeled, -1)
        inverse = precision(kernel, variances[-1] / targets.weights)
        duals = inverse @ targets.values
        amplitude = np.vdot(duals, targets.values) / (n_free * n_labeled)
        explained = variances * traces(duals @ duals.T) / amplitude
        expected = variances * traces(inverse) * n_free
        variances = constrain(
            (variances * explained + MIXING_PRIOR * start) / (expected + MIXING_PRIOR)
        )
    return variances[:-1], float(variances[-1])


def choose_rbf(
    geometry: Spacing, targets: Targets, gamma: float | None
) -> tuple[float, float]:
    """Return the width and noise of a plain RBF model: posterior means of their logs.

    The labeled nodes come last. A given `gamma` is held fixed.
    """
    if gamma is None:
        highest = np.log(4 * geometry.local_gamma) / np.log(WIDTH_STEP)
        gammas = WIDTH_STEP ** np.arange(-3, np.floor(highest) + 1)
    else:
        gammas = np.array([gamma])
    labeled, roots = slice(-len(targets), None), np.sqrt(targets.weights)
    evidence, log_noises = [], []
    for width in gammas:
        kernel = geometry.rbf(width, labeled)
        variance = max(np.diag(kernel).mean() - kernel.mean(), 1e-9)
        kernel += OFFSET_VARIANCE * variance
        spectrum, axes = np.linalg.eigh(kernel * np.outer(roots, roots))
        energy = ((axes.T @ (targets.values * roots[:, np.newaxis])) ** 2).sum(axis=1)
        totals = np.maximum(spectrum, 0) + variance * NOISE_GRID[:, np.newaxis]
        misfit = np.log(totals).sum(axis=1) + len(targets) * np.log(
            (energy / totals).sum(axis=1)
        )
        evidence.append(-misfit * (targets.values.shape[1] - 1) / 2)
        log_noises.append(np.log(variance * NOISE_GRID))
    posterior = softmax(np.array(evidence))
    return (
        float(np.exp(posterior.sum(axis=1) @ np.log(gammas))),
        float(np.exp(np.vdot(posterior, log_noises))),
    )


def _factorize(kernel: Array, noises: Array) -> Array:
    covariance = np.add(kernel, OFFSET_VARIANCE, dtype=np.float64)
    # The second term outweighs the rounding of a float32 kernel.
    noises = noises + 1e-6 * np.sqrt(len(noises)) * np.diag(covariance)
    covariance.flat[:: len(noises) + 1] += noises
    return cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
