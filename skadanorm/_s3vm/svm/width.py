"""The SVM's width and C, by the evidence of a regression on the class signs.

A regression gives the evidence of every width and noise in closed form.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.metric.distances import decay
from skadanorm._s3vm.metric.evidence import INTERCEPT_VARIANCE
from skadanorm._s3vm.sketch.spacing import Spacing

# The values of gamma that are tried: steps from nearly linear to this many times the
# gamma that suits the spacing of the labels.
WIDTH_STEP, NARROWEST = 2.5, 4
NOISE_GRID = np.logspace(-3, 0.5, 8)
LARGEST_GROUP = 340  # the evidence costs the labels' cube, so more are judged in groups


def choose_width(labels: Labels, gamma: float | None) -> tuple[float, float]:
    """Return gamma, unless it is given, and the noise: the posterior means of logs."""
    spacing, spreads = Spacing.of(labels.points), labels.points.spreads
    distances = spacing.distances * spacing.unit + np.add.outer(spreads, spreads)
    highest = np.log(NARROWEST * spacing.local_gamma) / np.log(WIDTH_STEP)
    gammas = WIDTH_STEP ** np.arange(-3, np.floor(highest) + 1) / spacing.unit
    groups, losses, noises = _groups(labels), [], []
    blocks = [distances[np.ix_(group, group)] for group in groups]
    for candidate in [gamma] if gamma else gammas:
        kernels = [decay(candidate * block) for block in blocks]
        variance = max(np.mean([np.diag(k).mean() - k.mean() for k in kernels]), 1e-9)
        noises.append(variance * NOISE_GRID)
        fits = [
            _fits(kernel + INTERCEPT_VARIANCE * variance, labels, group, noises[-1])
            for kernel, group in zip(kernels, groups, strict=True)
        ]
        log_determinants, misfits = np.sum(fits, axis=0)
        # Minus twice a class's log evidence, at the best amplitude.
        losses.append(log_determinants + len(labels) * np.log(misfits))
    posterior = softmax(np.array(losses) * (1 - len(labels.counts)) / 2)
    gamma = gamma or float(np.exp(posterior.sum(axis=1) @ np.log(gammas)))
    return gamma, float(np.exp(np.vdot(posterior, np.log(noises))))


def _groups(labels: Labels) -> list[Array]:
    """Deal out runs of each class's labels, or many classes would leave no pairs."""
    order = np.argsort(labels.codes, kind="stable")
    n_groups = -(-len(labels) // LARGEST_GROUP)
    run = np.clip(len(labels) // len(labels.counts), 1, LARGEST_GROUP // 30)
    turns = np.arange(len(order)) // run % n_groups
    return [order[turns == turn] for turn in range(n_groups)]


def _fits(kernel: Array, labels: Labels, group: Array, noises: Array) -> Array:
    """Return the log-determinant and the misfit at each noise.

    Once the kernel is rotated to be tridiagonal, a further noise costs next to nothing.
    """
    roots = np.sqrt(labels.weights[group])[:, np.newaxis]
    targets = labels.directions[group] * roots
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(
        (kernel * roots * roots.T).T, lower=1, lwork=32 * len(kernel), overwrite_a=1
    )
    targets[1:] = lapack.dormqr(
        "L", "T", reflectors[1:, :-1], scales, targets[1:], 64 * max(targets.shape)
    )[0]
    diagonal += 1e-12 * diagonal.max()  # outweighs a nearly constant kernel's rounding
    fits = (lapack.dptsv(diagonal + noise, beside, targets) for noise in noises)
    pairs = [(np.log(pivots).sum(), np.vdot(x, targets)) for pivots, _, x, _ in fits]
    return np.transpose(pairs)
