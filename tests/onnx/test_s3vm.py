import numpy as np
import onnx
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from skadanorm import BudgetedS3VMClassifier
from skadanorm._onnx import graph
from skadanorm._onnx import s3vm as converter
from tests.onnx.runtime import assert_same, blobs, export, few, hashed, run

METRICS = ["euclidean", "cosine", "learned"]


def s3vm(**params):
    return BudgetedS3VMClassifier(random_state=0, **params)


@pytest.mark.parametrize(
    ("metric", "solver", "n_classes"),
    [(metric, "spectral", 3) for metric in METRICS]
    + [("euclidean", "sgd", 2), ("cosine", "sgd", 3)],
)
def test_metrics_and_solvers(metric, solver, n_classes):
    X, y = blobs(n_classes)
    model = s3vm(metric=metric, solver=solver).fit(X, few(y))
    rows = np.vstack([X, 3 * X, np.zeros(4)])
    assert_same(model, rows)
    assert_same(model.compact(), rows.astype(np.float32), tolerance=1e-6)


def test_a_table_with_missing_cells_and_odd_columns():
    X, y = blobs(2)
    odd = [X[:, 0] > 0, X[:, 1] // 5, np.full(120, 7.0), np.full(120, np.nan)]
    X = np.column_stack([X * [1e-6, 1, 1e6, 1] + [0, 1e9, 0, 0], *odd])
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    model = s3vm(metric="learned").fit(X, few(y))
    assert_same(model, np.vstack([X, X + 0.3, -X, np.ones(8), np.full(8, np.nan)]))


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
def test_float32_far_from_the_origin(solver):
    X, y = blobs()
    X = (X + 1e7).astype(np.float32)
    assert_same(s3vm(solver=solver).fit(X, few(y)), X)


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
def test_rows_far_from_all_support_vectors(solver):
    X, y = blobs()
    model = s3vm(solver=solver).fit(X, few(y))
    rows = np.vstack([X[:20] * factor for factor in (5, 10, 20, 1e3, 1e12)])
    assert_same(model, rows)
    assert_same(model, rows.astype(np.float32))


@pytest.mark.parametrize("metric", METRICS)
def test_wide_sparse_models_store_only_their_columns(metric):
    X, y = hashed(2**20)
    model = s3vm(metric=metric).fit(X, few(y))
    rows = X[[0, 50]].toarray()
    rows[1] *= 3
    rows[:, 5] = 0.7  # in a column that training never saw
    if metric == "learned":
        rows[0, X.indices[0]] = np.nan
    assert export(model, rows).ByteSize() < 200_000
    assert_same(model, rows)


def test_sparse_rows_with_a_timestamp():
    X, y = hashed(5000)
    X = sp.hstack([X, 1.7e9 + y[:, np.newaxis] / 2], format="csr")
    model = s3vm(budget_unlabeled=2).fit(X, few(y))
    assert sp.issparse(model.support_vectors_)
    rows = X.toarray()
    rows[:, 5] = 0.7
    assert_same(model, rows)


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
def test_a_stream_that_has_not_predicted_and_lacks_a_class(solver):
    X, y = blobs()
    assert_same(s3vm(solver=solver).partial_fit(X, few(y), classes=[0, 1, 2, 3]), X)


@pytest.mark.parametrize("prior", ["estimate", [0.8, 0.15, 0.05]])
def test_class_prior(prior):
    X, y = blobs()
    assert_same(s3vm(class_prior=prior).fit(X, few(y)), X)


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_kernel_values_exist_for_one_block_of_rows_at_a_time(metric, monkeypatch):
    monkeypatch.setattr(converter, "BLOCK_ELEMENTS", 1)
    X, y = blobs()
    model = s3vm(metric=metric).fit(X, few(y))
    exported, rows = export(model, X, zipmap=False), np.vstack([X, X + 1, X - 1])
    expected = model.predict_proba(rows)
    for n_rows in 0, 1, 63, 64, 65, 128, 360:
        assert_allclose(run(exported, rows[:n_rows])[1], expected[:n_rows], 0, 1e-10)
    exported.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 360
    shapes = [
        [size.dim_value for size in value.type.tensor_type.shape.dim]
        for value in onnx.shape_inference.infer_shapes(exported).graph.value_info
    ]
    assert [360, 4] in shapes
    assert [360, len(model.support_vectors_)] not in shapes


@pytest.mark.parametrize("metric", METRICS)
def test_a_model_of_empty_rows(metric):
    model = s3vm(metric=metric).fit(sp.csr_matrix((20, 2000)), np.arange(20) % 3 > 0)
    assert_same(model, np.eye(3, 2000))


def test_a_compact_model_makes_a_smaller_file():
    X = np.random.default_rng(0).normal(size=(100, 100))
    model = s3vm(metric="euclidean").fit(X, X[:, 0] > 0)
    assert export(model.compact(), X).ByteSize() < 0.6 * export(model, X).ByteSize()


def test_a_model_beyond_the_size_limit_is_refused(monkeypatch):
    X, y = hashed(5000)
    monkeypatch.setattr(graph, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match=r"too large for ONNX.*support vectors"):
        export(s3vm(metric="euclidean").fit(X, few(y)), X.toarray())
