"""Rows with very many columns, and rows very far from the data."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skadanorm._s3vm.metric.columns import combine_rows, select_columns
from skadanorm._s3vm.metric.distances import Distances
from tests.s3vm.data import documents, keep_labels, small


def widened(X, width):
    indices = X.indices.astype(np.int64) * (width // X.shape[1])
    return sp.csr_matrix((X.data, indices, X.indptr), shape=(X.shape[0], width))


@pytest.mark.parametrize("columns", [[], [0], [3, 4, 8], range(9)])
def test_selecting_columns_is_indexing(columns):
    X = np.random.default_rng(0).poisson(0.4, (20, 9))
    columns = np.array(columns, int)
    selected = select_columns(sp.csr_matrix(X), columns)
    assert_array_equal(selected.toarray(), X[:, columns])


def test_wide_rows_combine_as_narrow_ones_do():
    X, _ = documents(30)
    coefficients = sp.csr_matrix(np.random.default_rng(0).poisson(0.2, (5, 30)))
    found = combine_rows(coefficients, widened(X, 2**22))
    assert abs(found - widened(coefficients @ X, 2**22)).max() < 1e-12


@pytest.mark.parametrize("width", [2**28, 2**31 - 1])
def test_empty_columns_cost_no_memory(width):
    X, y = documents()
    hidden = keep_labels(y, 40)
    X = widened(X, width)
    tracemalloc.start()
    try:
        model = small(budget_labeled=50).fit(X[:400], hidden[:400])
        scores = model.score(X, y), model.partial_fit(X[400:], hidden[400:]).score(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert min(scores) > 0.9
    assert peak < 2**26


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_rows_get_exact_kernel_values_and_near_ones_no_subnormals(dtype):
    centers = np.array([[0.0], [1], [12]])
    X = np.array([[0.5], [-12], [30]], dtype)
    to_centers = Distances(centers, 1.0, X.dtype)
    exact = np.exp(-cdist(X, centers, "sqeuclidean"))
    assert_allclose(to_centers.kernel(X)[1:], exact[1:], rtol=1e-3)
    near = to_centers.kernel(X[:1])
    assert near.dtype == dtype
    assert near.min() > np.finfo(dtype).tiny


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_rows_get_the_class_of_the_formula(dtype):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(4 * y - 2, 0.3)[:, np.newaxis].astype(dtype)
    model = small(solver="sgd", gamma=1.0).fit(X, y)
    far = np.array([[-25], [-12], [12], [25]], dtype)
    kernel = np.exp(-cdist(far, model.support_vectors_, "sqeuclidean"))
    formula = kernel @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(far), formula, rtol=1e-3)
    assert_array_equal(model.predict(far), [0, 0, 1, 1])
