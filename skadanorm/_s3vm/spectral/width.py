"""The SVM's width and C, by the evidence of a regression on the class signs.

A regression gives the evidence of every width and noise in closed form.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels, deal
from skadanorm._s3vm.gp.propagation import INTERCEPT_VARIANCE
from skadanorm._s3vm.metric.distances import decay
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing

# The values of gamma that are tried: steps from nearly linear to this many times the
# gamma that suits the spacing of the nodes.
WIDTH_STEP, NARROWEST = 2.5, 4
NOISE_GRID = np.logspace(-3, 0.5, 8)
# The evidence costs the cube of the labels, so more are judged in separate groups.
LARGEST_GROUP = 340


def choose_width(
    nodes: Prototypes, labels: Labels, gamma: float | None
) -> tuple[float, float]:
    """Return gamma, unless it is given, and the noise: the posterior means of logs."""
    spacing = Spacing.of(nodes)
    distances = spacing.distances * spacing.unit
    distances += nodes.spreads + nodes.spreads[:, np.newaxis]
    highest = np.log(NARROWEST * spacing.local_gamma) / np.log(WIDTH_STEP)
    gammas = WIDTH_STEP ** np.arange(-3, np.floor(highest) + 1) / spacing.unit
    groups = [(distances[np.ix_(g, g)], labels.take(g)) for g in _groups(labels)]
    evidence, log_noises = [], []
    for candidate in [gamma] if gamma else gammas:
        kernels = [decay(candidate * block) for block, _ in groups]
        variance = max(np.mean([np.diag(k).mean() - k.mean() for k in kernels]), 1e-9)
        noises = variance * NOISE_GRID
        log_determinants, misfits = np.sum(
            [
                _fits(kernel + INTERCEPT_VARIANCE * variance, group, noises)
                for kernel, (_, group) in zip(kernels, groups, strict=True)
            ],
            axis=0,
        )
        loss = log_determinants + len(labels) * np.log(misfits)
        evidence.append(-loss * (labels.n_classes - 1) / 2)
        log_noises.append(np.log(noises))
    posterior = softmax(np.array(evidence))
    gamma = gamma or float(np.exp(posterior.sum(axis=1) @ np.log(gammas)))
    return gamma, float(np.exp(np.vdot(posterior, log_noises)))


def _groups(labels: Labels) -> list[Array]:
    """Split the labels into groups that each hold long runs of several classes."""
    n_groups = -(-len(labels) // LARGEST_GROUP)
    run = max(min(len(labels) // labels.n_classes, LARGEST_GROUP // 30), 1)
    folds = deal(labels.codes, n_groups, run)
    return [np.flatnonzero(folds == fold) for fold in range(n_groups)]


def _fits(kernel: Array, labels: Labels, noises: Array) -> Array:
    """Return the log-determinant and the misfit at each noise.

    Once the kernel is rotated to be tridiagonal, a further noise costs next to nothing.
    """
    roots, size = np.sqrt(labels.weights), len(labels)
    values = labels.directions * roots[:, np.newaxis]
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
