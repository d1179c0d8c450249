"""Export a model, run it in onnxruntime, and compare."""

import numpy as np
import onnx
import onnxruntime
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.datasets import make_blobs

import skadanorm.onnx

skadanorm.onnx.register()


def blobs(n_classes=3):
    """Classes that overlap, so that few probabilities are near 0 or 1."""
    return make_blobs(120, 4, centers=n_classes, cluster_std=5, random_state=0)


def hashed(width):
    """Sparse rows, whose classes prefer different columns out of 200."""
    rng = np.random.default_rng(0)
    y, used = np.arange(60) % 3, rng.choice(width, 200, replace=False)
    columns = used[rng.integers(100, size=(60, 8)) + 50 * y[:, np.newaxis]]
    cells = rng.random(480), (np.arange(60).repeat(8), columns.ravel())
    return sp.csr_matrix(cells, shape=(60, width)), y


def few(y):
    return np.where(np.arange(len(y)) < 40, y, -1)


def export(model, X, target_opset=18, **options):
    exported = to_onnx(model, X[:1], options=options, target_opset=target_opset)
    onnx.checker.check_model(exported, full_check=True)
    assert {node.domain for node in exported.graph.node} <= {"", "ai.onnx.ml"}
    return exported


def soil_free_memory():
    """Leave NaN behind, so that an operator which reads unset memory shows it."""
    _ = [np.full(size, np.nan) for size in [*range(1, 2000, 37), *[2**17] * 3]]


def run(exported, X):
    soil_free_memory()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), settings)
    return session.run(None, {"X": X})


def assert_same(model, X, tolerance=None, **options):
    """Compare with what the model says of the same values in double precision."""
    tolerance = tolerance or (1e-10 if X.dtype == np.float64 else 1e-7)
    exact = X.astype(np.float64)
    labels, probabilities = run(export(model, X, zipmap=False, **options), X)
    assert_array_equal(labels, model.predict(exact))
    assert_allclose(probabilities, model.predict_proba(exact), 0, tolerance)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], labels)
    step = f"{model.steps[-1][0]}__" if hasattr(model, "steps") else ""
    options[f"{step}raw_scores"] = True
    _, scores = run(export(model, X, zipmap=False, **options), X)
    expected = model.decision_function(exact)
    if expected.ndim == 1:
        expected = np.column_stack([-expected, expected])
    assert_allclose(scores, expected, tolerance, tolerance)
