"""With `standardize`, a missing cell counts as its column's centre."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import documents, noisy, parameters, separable, stream
from tests.adanorm.test_dirty_data import by_fit, every_way

both_scalings = pytest.mark.parametrize("standardize", [True, "robust"])


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def far_from_zero(n_rows):
    X, y = noisy(n_rows, n_classes=3)
    return (X + np.array([0, 0.5, -50, 1e4, 3, 0])) * np.geomspace(0.01, 100, 6), y


@both_scalings
@pytest.mark.parametrize("n_rows", [300, 1100])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, pd.DataFrame])
def test_fit_equals_one_on_rows_that_are_scaled_and_filled(
    container, n_rows, standardize
):
    X, y = far_from_zero(n_rows)
    X = with_gaps(X)
    Z = np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
    params = {"alpha": 0, "shuffle": False, "max_iter": 3, "tol": None}
    model = by_fit(container(X), y, standardize=standardize, **params)
    expected = by_fit(Z, y, standardize=False, **params).decision_function(Z)
    tolerance = 1e-7 if standardize is True else 0.05  # "robust" damps a few rows
    assert_allclose(model.decision_function(container(X)), expected, atol=tolerance)
    assert np.isfinite(model.margin_)


@every_way
@both_scalings
def test_every_way_learns_as_from_filled_cells(standardize, train):
    X, y = far_from_zero(2000)
    gappy = with_gaps(X)
    gappy[:3], gappy[:40, 3] = np.nan, np.nan
    filled = np.where(np.isnan(gappy), X.mean(axis=0), X)
    model = train(gappy, y, standardize=standardize)
    assert (
        model.score(gappy, y)
        > by_fit(filled, y, standardize=True).score(filled, y) - 0.02
    )
    assert_allclose(model.predict_proba(gappy), model.predict_proba(filled), atol=0.15)


@both_scalings
@pytest.mark.parametrize("params", [{}, {"half_life": 50}, {"batch_size": 5}], ids=str)
def test_neither_the_cut_nor_the_layout_matters(params, standardize):
    X, y = noisy(300, density=0.7)
    X, params = with_gaps(X + (X != 0)), params | {"standardize": standardize}
    whole = parameters(stream(X, y, 300, **params))
    assert_allclose(parameters(stream(sp.csr_array(X), y, 5, **params)), whole, 1e-7)


@both_scalings
def test_stored_compact_and_edited_models_keep_their_centres(standardize):
    X, y = documents(200, 2**12)
    X = sp.hstack([X, far_from_zero(200)[0]], "csr")
    X.data = with_gaps(X.data, 0.1)
    model = stream(X, y, 20, standardize=standardize)
    expected = model.decision_function(X)
    for each in model, model.compact():
        for copy in each, pickle.loads(pickle.dumps(each)):
            assert_allclose(copy.decision_function(X[:9]), expected[:9], atol=1e-3)
            assert_allclose(copy.decision_function(X.toarray()), expected, atol=1e-3)
    model.coef_ *= 2
    model.intercept_ *= 2
    assert_allclose(model.decision_function(X), 2 * expected, atol=1e-9)


def test_assigned_coefficients_train_on_through_missing_cells():
    X, y = noisy(200)
    model = AdaNormLogisticClassifier(standardize=True)
    model.coef_, model.intercept_ = by_fit(X, y).coef_, np.zeros(1)
    assert model.partial_fit(with_gaps(X), y, [0, 1]).score(X, y) > 0.75


def test_a_column_that_is_always_missing_gets_no_weight():
    X, y = separable(100)
    X = np.c_[X, np.full(100, np.nan)]
    model = by_fit(X, y, standardize=True, refine_margin=True, early_stopping=True)
    assert model.coef_[0, -1] == 0 < model.margin_


def test_without_standardize_the_message_names_it():
    X, y = noisy(50)
    model = by_fit(X, y, standardize=False)
    for call in model.fit, model.partial_fit, model.score:
        with pytest.raises(ValueError, match=r"NaN.*standardize=True"):
            call(with_gaps(X), y)
    with pytest.raises(ValueError, match="NaN"):
        model.set_params(standardize=True).predict(with_gaps(X))
