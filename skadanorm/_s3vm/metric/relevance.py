"""The columns and directions that the labels care about: a recursive feature machine.

Radhakrishnan, Beaglehole, Pandit and Belkin (2024): fit a kernel ridge regression, take
the mean outer product of its gradients as the metric, and repeat.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import pairwise_distances
from skadanorm._s3vm.metric.space import LAPLACE_TIP, Metric, laplace

ROUNDS = 2
# A smooth fit, whose gradients show trends rather than single labels.
RIDGE = 0.5
# A pair of columns is harder to judge than one: only this much of their link is kept.
OFF_DIAGONAL = 0.3
INTERCEPT_VARIANCE = 0.3
PRIOR_LABELS = 5  # the plain metric counts as this many labels
WIDEST_FULL_METRIC = 1000  # its cost is cubic in the columns
# The kernel's width, in median distances: so wide that it is nearly the distance.
LAPLACE_WIDTH = 2.0
COLUMNS_A_BLOCK = 2000


def learn_components(centers: Matrix, codes: Array, weights: Array) -> Array:
    """Return the root of the metric, whose trace is the number of columns.

    The weights are about 1 for an ordinary label. Some codes may not occur.
    """
    n_labels, n_features = centers.shape
    is_full = n_features < WIDEST_FULL_METRIC and not sp.issparse(centers)
    plain_share = PRIOR_LABELS / (n_labels + PRIOR_LABELS)
    components = np.eye(n_features) if is_full else np.ones(n_features)
    for _ in range(ROUNDS):
        projected = Metric("learned", components=components).project(centers)
        coupling = _gradient_coupling(projected, codes, weights)
        if is_full:
            slopes = (projected - projected.mean(axis=0)) @ components
            outer = slopes.T @ coupling @ slopes
            outer = OFF_DIAGONAL * outer + (1 - OFF_DIAGONAL) * np.diag(np.diag(outer))
            energies, axes = np.linalg.eigh(outer)
        else:
            energies = components**2 * _quadratic_forms(coupling, projected)
        energies = np.maximum(energies, 0)
        if energies.max() < 1e-20:  # the rows are all alike
            break
        roots = np.sqrt((1 - plain_share) * energies / energies.mean() + plain_share)
        components = (axes * roots) @ axes.T if is_full else roots
    return components


def laplace_gamma(distances: Array) -> float:
    """Return the kernel's inverse squared width, given squared distances."""
    apart = distances[distances > 1e-9 * distances.max()]
    return 1 / (LAPLACE_WIDTH**2 * float(np.median(apart))) if len(apart) else 1.0


def _gradient_coupling(rows: Matrix, codes: Array, weights: Array) -> Array:
    """Return B, such that rows' B rows sums the outer products of the gradients.

    A class's gradient at row i is sum_j slopes_ij duals_j (row_j - row_i). Written so,
    the sum over classes costs no more than one class does.
    """
    exponents = pairwise_distances(rows)
    exponents *= laplace_gamma(exponents)
    lengths = np.sqrt(exponents + LAPLACE_TIP)
    kernel = laplace(exponents)
    duals = _ridge_duals(kernel, codes, weights)
    slopes = np.divide(kernel, lengths, out=lengths)
    np.fill_diagonal(slopes, 0)
    slopes *= np.sqrt(weights)[:, np.newaxis]
    sums = slopes @ duals
    cross = slopes * (sums @ duals.T)
    coupling = (slopes.T @ slopes) * (duals @ duals.T) - cross - cross.T
    coupling.flat[:: len(coupling) + 1] += (sums**2).sum(axis=1)
    return coupling


def _ridge_duals(kernel: Array, codes: Array, weights: Array) -> Array:
    """Return the coefficients of a kernel ridge regression on centred class signs."""
    indicators = codes[:, np.newaxis] == np.unique(codes)
    signs = 2 * (indicators - 1 / indicators.shape[1])
    covariance = kernel + INTERCEPT_VARIANCE + np.diag(RIDGE / weights)
    return cho_solve(cho_factor(covariance, overwrite_a=True), signs)


def _quadratic_forms(matrix: Array, rows: Matrix) -> Array:
    """Return column' matrix column for each column, at the cost of those in use."""
    if not sp.issparse(rows):
        return ((matrix @ rows) * rows).sum(axis=0)
    forms, used = np.zeros(rows.shape[1]), np.unique(rows.indices)
    columns = rows[:, used].T.tocsr()
    for start in range(0, len(used), COLUMNS_A_BLOCK):
        block = slice(start, start + COLUMNS_A_BLOCK)
        sums = columns[block].multiply(columns[block] @ matrix).sum(axis=1)
        forms[used[block]] = np.ravel(sums)
    return forms
