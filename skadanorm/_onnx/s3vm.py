"""The kernel expansion and its calibration as ONNX nodes, in double precision."""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Matrix
from skadanorm._onnx.graph import Graph, narrowed
from skadanorm._onnx.metric import embed
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.metric.columns import select_columns
from skadanorm._s3vm.metric.distances import LARGEST_EXPONENT
from skadanorm._s3vm.metric.origin import dense_origin
from skadanorm._s3vm.metric.space import LAPLACE_TIP

# Beyond this exp(-x) is zero in double precision, but some runtimes stop short of zero.
UNDERFLOW = 745.2


def scores(g: Graph, estimator: BudgetedS3VMClassifier, x: str) -> str:
    """Return a column of scores for each class."""
    expansion = estimator._expansion()
    x, centers = embed(g, expansion.metric, x, expansion.support_vectors)
    # Rounding may leave a distance below zero. Unlike Max, Abs keeps NaN everywhere.
    distances = g("Abs", _squared_distances(g, x, centers))
    exponents = g("Mul", distances, float(expansion.gamma))
    if expansion.metric.is_learned:
        roots = g("Sqrt", g("Add", exponents, LAPLACE_TIP))
        kernel = g("Exp", g("Neg", g("Min", roots, LARGEST_EXPONENT)))
    else:
        is_beyond = g("Greater", exponents, UNDERFLOW)
        kernel = g("Where", is_beyond, 0.0, g("Exp", g("Neg", exponents)))
    sums = g("MatMul", kernel, g.doubles(expansion.dual_coef.T))
    intercept = expansion.intercept.astype(np.float64)
    return g.by_class(g("Add", sums, intercept), len(intercept))


def probabilities(g: Graph, estimator: BudgetedS3VMClassifier, scores: str) -> str:
    """Return what `Calibration.log_probabilities` gives the logarithm of."""
    calibration = estimator._expansion().calibration
    sharpness, doubt = calibration.sharpness, float(calibration.doubt)
    best = g("GatherElements", scores, g("ArgMax", scores, axis=1), axis=1)
    logits = g("Mul", g("Sub", scores, best), sharpness.astype(np.float64))
    trusted = g("Mul", g("Softmax", logits, axis=1), 1 - doubt)
    return g("Add", trusted, doubt / len(sharpness))


def _squared_distances(g: Graph, x: str, centers: Matrix) -> str:
    """Store sparse centres in the columns that they use: ONNX has no sparse product."""
    n_centers, width = centers.shape
    if not sp.issparse(centers):
        return _dense_distances(g, x, centers)
    used = np.unique(centers.indices)
    g.check_room(
        n_centers * len(used) * narrowed(centers.data).itemsize,
        f"{n_centers} support vectors, stored dense in their {len(used)} columns,",
    )
    dense = select_columns(centers, used).toarray()
    inside = _dense_distances(g, g.columns(x, used, width), dense)
    # Masked, since the whole norm less that of the used columns would lose digits.
    ones = g("Expand", 1.0, [width])
    is_unused = g("ScatterElements", ones, used, np.zeros(len(used)))
    return g("Add", inside, g.sum_of_squares(g("Mul", x, is_unused), 1))


def _dense_distances(g: Graph, x: str, centers: Matrix) -> str:
    """Measure from a point among the centres, as `Distances` does."""
    if centers.size == 0:
        return g("Add", g.sum_of_squares(x, 1), np.zeros(len(centers)))
    origin = dense_origin(centers, np.float64)
    x = g("Sub", x, origin)
    # Shifted in the graph, so that a compact model's vectors stay float32 in the file.
    shifted = g("Sub", g.doubles(centers.T), origin[:, np.newaxis])
    norms = g("Add", g.sum_of_squares(x, 1), g.sum_of_squares(shifted, 0))
    return g("Sub", norms, g("MatMul", x, g("Add", shifted, shifted)))
