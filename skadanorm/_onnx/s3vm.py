"""The kernel expansion and its calibration as ONNX nodes, in double precision."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._onnx.graph import Graph, narrowed
from skadanorm._onnx.metric import embed
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.metric.columns import select_columns
from skadanorm._s3vm.metric.distances import LARGEST_EXPONENT
from skadanorm._s3vm.metric.origin import dense_origin
from skadanorm._s3vm.metric.space import LAPLACE_TIP

# Beyond this exp(-x) is zero in double precision, but some runtimes stop short of zero.
UNDERFLOW = 745.2
# The kernel values of one block of rows stay in the cache, in 1 MB.
BLOCK_ELEMENTS = 2**17
FEWEST_ROWS = 64  # in a block, for a matrix product to run at full speed


def scores(g: Graph, estimator: BudgetedS3VMClassifier, x: str) -> str:
    """Return a column of scores for each class."""
    expansion = estimator._expansion()
    x, centers = embed(g, expansion.metric, x, expansion.support_vectors)
    rows, factors = _distance_factors(g, x, centers)
    factors = g("Mul", factors, float(expansion.gamma))
    coef = g.doubles(expansion.dual_coef.T)
    sum_kernels = _sum_laplace if expansion.metric.is_learned else _sum_gaussian

    def sums_of(g: Graph, block: str) -> str:
        # Rounding may leave a distance below zero. Unlike Max, Abs keeps NaN.
        return sum_kernels(g, g("Abs", g("MatMul", block, factors)), coef)

    most_rows = max(BLOCK_ELEMENTS // max(centers.shape[0], 1), FEWEST_ROWS)
    sums = g.by_blocks(sums_of, rows, most_rows)
    intercept = expansion.intercept.astype(np.float64)
    return g.by_class(g("Add", sums, intercept), len(intercept))


def probabilities(g: Graph, estimator: BudgetedS3VMClassifier, scores: str) -> str:
    """Return what `Calibration.log_probabilities` gives the logarithm of."""
    calibration = estimator._expansion().calibration
    slopes, floor = calibration.slopes, float(calibration.floor)
    best = g("GatherElements", scores, g("ArgMax", scores, axis=1), axis=1)
    logits = g("Mul", g("Sub", scores, best), slopes.astype(np.float64))
    trusted = g("Mul", g("Softmax", logits, axis=1), 1 - floor)
    return g("Add", trusted, floor / len(slopes))


def _sum_laplace(g: Graph, exponents: str, coef: str) -> str:
    roots = g("Sqrt", g("Add", exponents, LAPLACE_TIP))
    return g("MatMul", g("Exp", g("Neg", g("Min", roots, LARGEST_EXPONENT))), coef)


def _sum_gaussian(g: Graph, exponents: str, coef: str) -> str:
    """Factor out the nearest centre, so that a runtime's floor on Exp adds nothing."""
    least = g("GatherElements", exponents, g("ArgMin", exponents, axis=1), axis=1)
    sums = g("MatMul", g("Exp", g("Sub", least, exponents)), coef)
    sums = g("Mul", sums, g("Exp", g("Neg", least)))
    return g("Where", g("Greater", least, UNDERFLOW), 0.0, sums)


def _distance_factors(g: Graph, x: str, centers: Matrix) -> tuple[str, str]:
    """Return two matrices whose product is the squared distances to the centres.

    They are [x, |x|^2, 1] and [-2 c, 1, |c|^2], measured from a point among the
    centres, as in `Distances`.
    """
    outside: Any = 0.0
    if sp.issparse(centers):
        x, centers, outside = _in_used_columns(g, x, centers)
    origin = dense_origin(centers, np.float64) if centers.size else np.zeros(0)
    x = g("Sub", x, origin)
    # Shifted in the graph, so that a compact model's vectors stay float32 in the file.
    shifted = g("Sub", g.doubles(centers.T), origin[:, np.newaxis])
    norms = g("Add", g.sum_of_squares(x, 1), outside)
    rows = g("Concat", x, norms, g("Expand", 1.0, g("Shape", norms)), axis=1)
    parts = g("Mul", shifted, -2.0), np.ones((1, len(centers)))
    return rows, g("Concat", *parts, g.sum_of_squares(shifted, 0), axis=0)


def _in_used_columns(g: Graph, x: str, centers: Matrix) -> tuple[str, Array, str]:
    """Make sparse centres dense in their columns, since ONNX has no sparse product.

    Return the rows and centres in those columns, and each row's squares outside them.
    """
    n_centers, width = centers.shape
    used = np.unique(centers.indices)
    g.check_room(
        n_centers * len(used) * narrowed(centers.data).itemsize,
        f"{n_centers} support vectors, stored dense in their {len(used)} columns,",
    )
    # Masked, since the whole norm less that of the used columns would lose digits.
    ones = g("Expand", 1.0, [width])
    is_unused = g("ScatterElements", ones, used, np.zeros(len(used)))
    outside = g.sum_of_squares(g("Mul", x, is_unused), 1)
    return g.columns(x, used, width), select_columns(centers, used).toarray(), outside
