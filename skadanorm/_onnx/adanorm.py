"""The linear model as ONNX nodes, in double precision."""

import numpy as np

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._adanorm.inputs import read_intercept
from skadanorm._adanorm.model import LOCK
from skadanorm._onnx.graph import Graph


def scores(g: Graph, estimator: AdaNormLogisticClassifier, x: str) -> str:
    """Return a column of scores for each class."""
    with LOCK:
        coef = estimator._model.coefficients().pruned()
        centers = estimator._model.centers_for(coef)
        intercept = read_intercept(estimator)
    n_scores, n_classes = len(coef.values), len(estimator.classes_)
    needed = 1 if n_classes == 2 else n_classes, estimator.n_features_in_
    if (n_scores, coef.n_features) != needed:
        raise ValueError(
            f"To be exported, coef_ needs the shape {needed}, but it has "
            f"{(n_scores, coef.n_features)}."
        )
    if coef.index is not None:
        x = g.columns(x, coef.index.columns, coef.n_features)
    if centers is not None:
        x = g("Where", g("IsNaN", x), g.doubles(centers), x)
    weights = coef.values.T
    if not len(weights):  # over no columns, onnxruntime 1.19 multiplies unset memory
        x, weights = g("Pad", x, [0, 0, 0, 1]), np.zeros((1, n_scores))
    product = g("MatMul", x, g.doubles(weights))
    return g.by_class(g("Add", product, intercept), n_scores)


def probabilities(g: Graph, estimator: AdaNormLogisticClassifier, scores: str) -> str:
    """Return the probabilities under the loss that was minimised."""
    factor = 2.0 if estimator._model.loss == "exponential" else 1.0
    if len(estimator.classes_) == 2:  # their columns are two scores apart
        factor /= 2
    return g("Softmax", g("Mul", scores, factor), axis=1)
