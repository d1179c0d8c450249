"""How the marginal likelihood of a Gaussian process changes with its metric.

The derivative of its logarithm by any parameter is `tr((a a' - P) dK) / 2`, with the
labels' precision P and the duals `a = P y`. The first term is what the parameter
*explains*, and the second what it would be *expected* to by chance.
Stretching a direction changes the kernel by its slopes times the rows' squared
differences along that direction, so both terms are quadratic forms of the column.
"""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve, cholesky, lapack

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.distances import BLOCK_ELEMENTS, pairwise_distances
from skadanorm._s3vm.metric.space import LAPLACE_TIP, laplace

# Of a label of weight 1. A smooth fit shows trends rather than single labels.
NOISE = 0.3
INTERCEPT_VARIANCE = 0.3
# The kernel's width, in median distances: so wide that it is nearly the distance.
LAPLACE_WIDTH = 2.0


def laplace_gamma(distances: Array) -> float:
    """Return the kernel's inverse squared width, given squared distances."""
    sample = distances[:: len(distances) // 100 + 1]  # plenty for a median
    apart = sample[sample > 1e-9 * sample.max()]
    return 1 / (LAPLACE_WIDTH**2 * float(np.median(apart))) if len(apart) else 1.0


def evidence_forms(rows: Matrix, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Return two matrices M, for which `x' M x` is what x explains, and is expected to.

    x has a value for each row. Each matrix lacks a positive factor, the same for any x.
    """
    exponents = pairwise_distances(rows)
    exponents *= laplace_gamma(exponents)
    lengths = np.sqrt(exponents + LAPLACE_TIP)
    kernel = laplace(exponents)
    slopes = np.divide(kernel, lengths, out=lengths)
    np.fill_diagonal(slopes, 0)
    lower, _ = lapack.dpotri(_factor(kernel, weights), lower=1, overwrite_c=1)
    precision = lower + lower.T
    np.fill_diagonal(precision, lower.diagonal())
    duals = precision @ targets
    forms = duals @ duals.T, precision
    for form in forms:  # minus a graph's Laplacian, which sums squared differences
        form *= slopes
        np.fill_diagonal(form, -form.sum(axis=1))
    return forms


def by_column(form: Array, rows: Matrix) -> Array:
    """Return `x' form x` for each column x, in bounded memory."""
    size = BLOCK_ELEMENTS // len(form) + 1
    columns = rows.T.tocsr() if sp.issparse(rows) else rows.T
    sums = np.empty(rows.shape[1])
    for start in range(0, len(sums), size):
        block = columns[start : start + size]
        product = block @ form
        product = block.multiply(product) if sp.issparse(block) else block * product
        sums[start : start + size] = np.ravel(product.sum(axis=1))
    return sums


def held_out_error(rows: Matrix, targets: Array, weights: Array, held: Array) -> float:
    """Return the weighted squared error on the held rows, of a fit to the others."""
    exponents = pairwise_distances(rows)[:, ~held]
    exponents *= laplace_gamma(exponents[~held])
    kernel = laplace(exponents)
    duals = cho_solve((_factor(kernel[~held], weights[~held]), True), targets[~held])
    errors = (kernel[held] + INTERCEPT_VARIANCE) @ duals - targets[held]
    return float(weights[held] @ (errors**2).sum(axis=1))


def _factor(kernel: Array, weights: Array) -> Array:
    """Return the lower Cholesky factor of the labels' covariance, in place."""
    kernel += INTERCEPT_VARIANCE
    kernel.flat[:: len(kernel) + 1] += NOISE / weights
    return cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
