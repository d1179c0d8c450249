"""The learned and cosine metrics."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler, normalize

from tests.s3vm.data import blobs, documents, keep_labels, small
from tests.s3vm.training import every_way, fit, stream


def learned(**params):
    return small(metric="learned", **params)


def table(n_rows=1200, missing=0.05):
    """Two useful columns, one of them skewed, beside useless ones in wild units."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(n_rows, 2))
    X = np.column_stack(
        [
            np.exp(2 * hidden[:, 0]),
            1e-3 * hidden[:, 1],
            1e4 * rng.standard_cauchy((n_rows, 4)),
            np.eye(4)[rng.choice(4, n_rows, p=[0.7, 0.2, 0.09, 0.01])],
        ]
    )
    X[rng.random(X.shape) < missing] = np.nan
    return X, (hidden.sum(axis=1) > 0).astype(int)


def test_it_beats_a_forest_on_a_dirty_table_and_names_the_useful_columns():
    X, y = table()
    hidden = keep_labels(y, 50)
    model = learned().fit(X, hidden)
    forest = ExtraTreesClassifier(random_state=0).fit(X[hidden >= 0], y[hidden >= 0])
    assert model.score(X, y) > max(forest.score(X, y), 0.92)
    assert model.feature_importances_.sum() == pytest.approx(1)
    selector = SelectFromModel(learned()).fit(X, hidden)
    assert selector.get_support(indices=True).tolist() == [0, 1]


@every_way
def test_no_unit_or_origin_matters(train):
    X, y = table()
    hidden, rng = keep_labels(y, 20), np.random.default_rng(1)
    moved = (X + rng.normal(size=10)) * 10 ** rng.uniform(-4, 4, 10)
    expected = train(learned(), X, hidden).decision_function(X)
    found = train(learned(), moved, hidden).decision_function(moved)
    assert_allclose(found, expected, atol=1e-3)


@every_way
@pytest.mark.parametrize("is_sorted", [False, True])
def test_streams_and_partitions_are_as_good_as_fit(train, is_sorted):
    X, y = table(2400)
    hidden = keep_labels(y, 50)
    rows = np.argsort(X[:, 1]) if is_sorted else np.arange(len(y))
    expected = learned().fit(X, hidden).score(X, y)
    assert train(learned(), X[rows], hidden[rows]).score(X, y) > expected - 0.02


def test_cells_stay_missing_in_a_column_that_a_stream_fills_later():
    X, y = blobs(300, n_classes=2, spread=2)
    X, hidden = X + 100, np.where(np.arange(300) < 30, y, -1)
    X[:30, 1] = np.nan
    model = learned().partial_fit(X[:30], hidden[:30], classes=[0, 1])
    model.partial_fit(X[30:], hidden[30:])
    assert (model.support_vectors_[:, 1] == 0).sum() == 30
    assert model.score(X, y) > learned().fit(X, hidden).score(X, y) - 0.02


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_attributes_give_the_scores_by_the_documented_formula(is_wide):
    X, y = documents(200, n_words=1500) if is_wide else table(300)
    model = learned(budget_labeled=9, budget_unlabeled=30).fit(X, keep_labels(y, 8))
    cells, vectors = X, model.support_vectors_
    components = model.components_
    if is_wide:
        assert sp.issparse(vectors)
        cells, vectors, components = X.toarray(), vectors.toarray(), np.diag(components)
    columns = zip(cells.T, model.warp_knots_, model.warp_coordinates_, strict=True)
    warped = np.nan_to_num(np.column_stack([np.interp(*column) for column in columns]))
    squares = cdist(warped @ components, vectors @ components, "sqeuclidean")
    kernel = np.exp(-np.sqrt(model.gamma_ * squares + 1e-4))
    expected = kernel @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-6)
    assert len(vectors) <= 39


@pytest.mark.parametrize("train", [fit, stream])
def test_wide_data_learns_the_same_in_any_container_and_unit(train):
    X, y = documents(300, n_words=1500)
    hidden, units = (
        keep_labels(y, 30),
        2.0 ** np.random.default_rng(0).integers(9, size=1500),
    )
    model = train(learned(), X, hidden)
    dense = X.toarray() * units
    found = train(learned(), dense, hidden).decision_function(dense)
    assert_allclose(found, model.decision_function(X), atol=1e-6)
    assert model.score(X, y) > 0.85


def test_missing_cells_may_be_pandas_na_and_other_metrics_refuse_them():
    X, y = table(200)
    hidden, frame = keep_labels(y, 10), pd.DataFrame(X).astype("Float64")
    expected = learned().fit(X, hidden).predict_proba(X)
    assert_allclose(learned().fit(frame, hidden).predict_proba(frame), expected)
    with pytest.raises(ValueError, match="NaN"):
        small().fit(X, hidden)


@pytest.mark.parametrize("seed", range(3))
def test_standardised_rare_categories_do_not_wreck_it(seed):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=800)
    telling = [np.where(rng.random(800) < 0.85, y, 1 - y) for _ in range(6)]
    X = np.column_stack([*telling, rng.random((800, 60)) < 0.01])
    X = StandardScaler().fit_transform(X)
    assert learned().fit(X, keep_labels(y, 5, seed)).score(X, y) > 0.9


def test_a_metric_that_fits_noise_gives_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 100)), np.arange(600) % 2
    model = learned().fit(X[:100], y[:100])
    assert model.predict_proba(X[100:]).max(axis=1).mean() < 0.58


def test_it_resumes_from_a_pickle_and_compacts():
    X, y = table(600)
    hidden = keep_labels(y, 20)
    model = learned().partial_fit(X[:300], hidden[:300], classes=[0, 1])
    loaded = pickle.loads(pickle.dumps(model))
    expected = model.partial_fit(X[300:], hidden[300:]).predict_proba(X)
    assert_array_equal(
        loaded.partial_fit(X[300:], hidden[300:]).predict_proba(X), expected
    )
    compact = pickle.loads(pickle.dumps(model.compact()))
    assert_allclose(compact.predict_proba(X), expected, atol=1e-4)
    assert_array_equal(compact.feature_importances_, model.feature_importances_)


def test_no_warped_copy_of_the_rows_is_made():
    X = np.random.default_rng(0).normal(size=(30_000, 400))
    hidden = keep_labels((X[:, 0] > 0).astype(int), 10)
    tracemalloc.start()
    learned(budget_unlabeled=20).fit(X, hidden)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes


def test_importances_need_the_learned_metric_and_the_metric_cannot_change():
    X, y = blobs(60)
    model = small().fit(X, y)
    assert not hasattr(model, "feature_importances_")
    with pytest.raises(ValueError, match="metric was 'euclidean'"):
        model.set_params(metric="learned").partial_fit(X, y)
    with pytest.raises(ValueError, match="'learned' needs solver='spectral'"):
        learned(solver="sgd").fit(X, y)


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
@pytest.mark.parametrize("train", [fit, stream])
@pytest.mark.parametrize("hold", [np.asarray, sp.csr_matrix])
def test_cosine_measures_rows_of_unit_length(solver, train, hold):
    X, y = blobs(200, spread=2)
    X[0], hidden = 0, keep_labels(y, 5)
    long = hold(X * 2.0 ** np.random.default_rng(0).integers(-9, 9, (200, 1)))
    model = train(small(solver=solver, metric="cosine"), long, hidden)
    kernel = rbf_kernel(normalize(X), model.support_vectors_, gamma=model.gamma_)
    expected = kernel @ model.dual_coef_.T + model.intercept_
    assert_allclose(model.decision_function(long), expected, atol=1e-6)
    unscaled = train(small(solver=solver, metric="cosine"), X, hidden)
    assert_allclose(unscaled.decision_function(X), expected, atol=1e-4)
