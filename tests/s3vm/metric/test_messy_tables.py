"""The learned metric on tables with very many useless columns, and on junk rows."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from tests.s3vm.data import small
from tests.s3vm.training import fit, on_dask, stream


def learned():
    return small(metric="learned", budget_labeled=200, budget_unlabeled=50)


def beside_a_category(width, n_rows=800):
    """A year and a latitude that decide the class, and a useless one-hot block."""
    rng = np.random.default_rng(0)
    year, latitude = rng.integers(1950, 2020, n_rows), rng.uniform(40, 42, n_rows)
    cells = np.ones(n_rows), (np.arange(n_rows), rng.integers(width - 2, size=n_rows))
    levels = sp.csr_matrix(cells, (n_rows, width - 2))
    X = sp.hstack([np.column_stack([year, latitude]), levels], format="csr")
    return X, ((year - 1985) / 35 + latitude > 41).astype(int)


def first_labels(y, count):
    return np.where(np.arange(len(y)) < count, y, -1)


@pytest.mark.parametrize(
    ("width", "train"), [(999, fit), (1000, fit), (1000, stream), (1000, on_dask)]
)
def test_a_wide_category_leaves_its_neighbours_as_they_were(width, train):
    X, y = beside_a_category(width)
    seen = X[:320].toarray() if train is on_dask else X[:320]
    model = train(learned(), seen, first_labels(y[:320], 200))
    assert model.score(X[320:], y[320:]) > 0.96
    assert set(np.argsort(model.feature_importances_)[-2:]) == {0, 1}
    assert sp.issparse(model.support_vectors_) == (width == 1000)


@pytest.mark.parametrize("width", [999, 1000])
def test_two_columns_are_found_among_a_thousand_of_noise(width):
    X = np.random.default_rng(0).normal(size=(700, width))
    y = (X[:, 0] + X[:, 1] > 0).astype(int)
    model = learned().set_params(budget_labeled=300).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95


def test_memory_follows_the_nonzeros():
    peaks = []
    for width in 1000, 50_000:
        X, y = beside_a_category(width, 400)
        tracemalloc.start()
        assert learned().fit(X, first_labels(y, 200)).score(X, y) > 0.96
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Some numbers a column, where a dense copy of the rows would take 400.
    assert peaks[1] - peaks[0] < 15 * 8 * 50_000


def test_a_wide_model_with_links_follows_the_documented_formula():
    X, y = beside_a_category(1200, 200)
    model = learned().fit(X, y)
    columns = zip(
        X.T.toarray(), model.warp_knots_, model.warp_coordinates_, strict=True
    )
    warped = np.column_stack([np.interp(*column) for column in columns])
    root = model.components_
    assert root[0, 1] > 0
    offsets = (warped[:5, np.newaxis] - model.support_vectors_.toarray()).reshape(
        -1, 1200
    )
    squares = ((offsets @ root) ** 2).sum(axis=1).reshape(5, -1)
    kernel = np.exp(-np.sqrt(model.gamma_ * squares + 1e-4))
    expected = kernel @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X[:5]), expected, atol=1e-6)
    assert_allclose(
        model.feature_importances_ * (root @ root).trace(), (root @ root).diagonal()
    )


def test_a_wide_dense_stream_that_starts_with_one_row_stays_dense():
    X = np.random.default_rng(0).normal(size=(6, 1000))
    model = learned()
    for row, label in zip(X, np.arange(6) % 2, strict=True):
        model.partial_fit([row], [label], classes=[0, 1])
    assert not sp.issparse(model.support_vectors_)


@pytest.mark.parametrize("hold", [np.asarray, sp.csr_matrix])
def test_rows_beyond_the_range_get_low_scores(hold):
    X = np.random.default_rng(0).normal(10, size=(400, 5))
    y = (X[:, 0] + X[:, 1] > 20).astype(int)
    model = learned().fit(hold(X[:200]), first_labels(y[:200], 100))
    real = model.score_samples(hold(X[200:]))
    junk = np.vstack([np.full(5, -999), np.full(5, 1e30), [-999, 10, 10, 10, 10]])
    assert model.score_samples(hold(junk)).max() < np.quantile(real, 0.01)
    ends = X[:200].min(axis=0, keepdims=True)
    assert model.score_samples(hold(0 * ends)) < model.score_samples(hold(ends)) / 2


def test_importances_do_not_favour_a_rare_flag_in_noisy_labels():
    firsts = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.normal(size=100), rng.random((100, 15)) < 0.1])
        y = X[:, 0] + 2 * rng.normal(size=100) > 0
        firsts.append(learned().fit(X, y).feature_importances_.argmax())
    assert firsts.count(0) >= 7


@pytest.mark.parametrize("hold", [np.asarray, sp.csr_matrix])
def test_a_stream_may_start_with_rows_of_zeros(hold):
    X = np.random.default_rng(0).exponential(size=(60, 3))
    X[:4], model = 0, learned()
    y = (X[:, 0] > 1).astype(int)
    for batch in slice(2), slice(2, 4):
        model.partial_fit(hold(X[batch]), [0, 1], classes=[0, 1])
        assert_allclose(model.predict_proba(hold(X)), 0.5, atol=0.01)
    assert model.partial_fit(hold(X[4:]), y[4:]).score(hold(X), y) > 0.9
