"""Choices made by the marginal likelihood, which holds no label out."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.spectral.kernels import Kernel
from skadanorm._s3vm.spectral.regression import (
    OFFSET_VARIANCE,
    Targets,
    deal,
    precision,
)

START_NOISE = 0.1
LEAST_NOISE = 1e-3
# Few updates and a pull towards the priors: ten labels cannot rank a dozen kernels.
MIXING_UPDATES = 6
MIXING_PRIOR = 1.0
# From further behind than this, many labels could not bring a kernel back.
LARGEST_HEAD_START = 1000
NOISE_GRID = np.logspace(-3, 0.5, 8)
# The evidence costs the cube of the labels, so more are judged in separate groups.
LARGEST_GROUP = 340


def mix_kernels(
    kernels: list[Kernel],
    priors: Array,
    targets: Targets,
    graph_share: float | None,
    noise: float | None,
) -> tuple[Array, float]:
    """Return the kernels' weights and the noise, by MacKay's evidence updates.

    The labeled nodes come last. A given `graph_share` or `noise` is held fixed.
    """
    groups = [_Group(kernels, targets, members) for members in label_groups(targets)]
    is_graph = np.array([kernel.is_graph for kernel in kernels])
    start = np.append(priors / priors.sum(), START_NOISE)
    n_free = targets.n_classes - 1

    def constrain(variances: Array) -> Array:
        weights = variances[:-1] / variances[:-1].sum()
        if graph_share is not None and is_graph.any():
            weights[is_graph] *= graph_share / weights[is_graph].sum()
            weights[~is_graph] *= (1 - graph_share) / weights[~is_graph].sum()
        learned = max(variances[-1] / variances[:-1].sum(), LEAST_NOISE)
        return np.append(
            np.maximum(weights, 1e-12), learned if noise is None else noise
        )

    capped = np.minimum(priors, LARGEST_HEAD_START)
    variances = constrain(np.append(capped / capped.sum(), START_NOISE))
    for _ in range(MIXING_UPDATES):
        explained, expected = variances * sum(g.traces(variances) for g in groups)
        explained *= n_free * len(targets) / explained.sum()
        variances = constrain(
            (variances * explained + MIXING_PRIOR * start)
            / (n_free * expected + MIXING_PRIOR)
        )
    return variances[:-1], float(variances[-1])


def choose_kernel(
    distances: Array, gammas: Array, profile: Callable[[Array], Array], targets: Targets
) -> tuple[Array, float]:
    """Return how probable each gamma is, and the noise, given squared distances.

    The noise is the posterior mean of its logarithm.
    """
    evidence, log_noises = [], []
    groups = [(distances[np.ix_(g, g)], targets.take(g)) for g in label_groups(targets)]
    for gamma in gammas:
        kernels = [profile(gamma * block) for block, _ in groups]
        variance = max(np.mean([np.diag(k).mean() - k.mean() for k in kernels]), 1e-9)
        noises = variance * NOISE_GRID
        log_determinants, misfits = np.sum(
            [
                _fits(kernel + OFFSET_VARIANCE * variance, labels, noises)
                for kernel, (_, labels) in zip(kernels, groups, strict=True)
            ],
            axis=0,
        )
        loss = log_determinants + len(targets) * np.log(misfits)
        evidence.append(-loss * (targets.n_classes - 1) / 2)
        log_noises.append(np.log(noises))
    posterior = softmax(np.array(evidence))
    return posterior.sum(axis=1), float(np.exp(np.vdot(posterior, log_noises)))


def label_groups(targets: Targets) -> list[Array]:
    """Split the labels into groups that each hold long runs of several classes."""
    n_groups = -(-len(targets) // LARGEST_GROUP)
    run = max(min(len(targets) // targets.n_classes, LARGEST_GROUP // 30), 1)
    folds = deal(targets.codes, n_groups, run)
    return [np.flatnonzero(folds == fold) for fold in range(n_groups)]


class _Group:
    """Some labeled nodes, and each kernel among them."""

    def __init__(self, kernels: list[Kernel], targets: Targets, members: Array) -> None:
        nodes = members - len(targets)
        self.blocks = np.stack([k.block(nodes, nodes).ravel() for k in kernels])
        self.targets = targets.take(members)

    def traces(self, variances: Array) -> Array:
        """Return what each kernel, then the noise, explains and is expected to."""
        weights = self.targets.weights
        kernel = variances[:-1].astype(np.float32) @ self.blocks
        inverse = precision(kernel.reshape(len(weights), -1), variances[-1] / weights)
        duals = inverse @ self.targets.values
        return np.array(
            [
                np.append(
                    np.maximum(self.blocks @ matrix.astype(np.float32).ravel(), 1e-30),
                    np.diag(matrix) @ (1 / weights),
                )
                for matrix in (duals @ duals.T, inverse)
            ]
        )


def _fits(kernel: Array, targets: Targets, noises: Array) -> Array:
    """Return the log-determinant and the misfit at each noise.

    Once the kernel is rotated to be tridiagonal, a further noise costs next to nothing.
    """
    roots, size = np.sqrt(targets.weights), len(targets)
    values = targets.values * roots[:, np.newaxis]
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(
        (kernel * np.outer(roots, roots)).T, lower=1, lwork=32 * size, overwrite_a=1
    )
    values[1:] = lapack.dormqr(
        "L", "T", reflectors[1:, :-1], scales, values[1:], 64 * max(values.shape)
    )[0]
    fits = np.empty((2, len(noises)))
    for at, noise in enumerate(noises):
        # The floor outweighs the rounding of a nearly constant kernel.
        shifted = diagonal + noise + 1e-12 * diagonal.max()
        pivots, _, duals, _ = lapack.dptsv(shifted, beside, values)
        fits[:, at] = np.log(pivots).sum(), np.vdot(duals, values)
    return fits
