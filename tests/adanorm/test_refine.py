import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss

from skadanorm import AdaNormLogisticClassifier
from skadanorm.margin import max_margin
from tests.adanorm.data import PLAIN, noisy, parameters, separable


def refined(**params):
    return AdaNormLogisticClassifier(refine_margin=True, random_state=0, **params)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_fit_ends_at_the_best_margin(n_classes, fit_intercept):
    X, y = make_blobs(100, 5, centers=n_classes, random_state=0)
    model = refined(fit_intercept=fit_intercept).fit(X, y)
    bound = max_margin(X, y, fit_intercept=fit_intercept).upper_bound
    assert_allclose(model.margin_, bound, rtol=1e-5)
    assert 0 < log_loss(y, model.predict_proba(X)) < 0.1


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_with_standardize_the_margin_is_that_of_standardised_rows(container):
    X, y = separable()
    Z = (X - X.mean(0)) / X.std(0)
    raw = container(X * [1, 10, 100, 1000] + 7)
    scores = refined(standardize=True).fit(raw, y).decision_function(raw)
    best = max_margin(Z, y)
    expected = Z @ best.coef.ravel() + best.intercept
    assert_allclose(scores / abs(scores).min(), expected, rtol=1e-4)


def test_inseparable_data_keeps_the_logistic_fit():
    X, y = noisy(200)
    with pytest.warns(UserWarning, match="not linearly separable"):
        model = refined().fit(X, y)
    plain = AdaNormLogisticClassifier(**PLAIN, random_state=0).fit(X, y)
    assert_array_equal(parameters(model), parameters(plain))
    distances = plain.decision_function(X) * (2 * y - 1) / np.linalg.norm(plain.coef_)
    assert_allclose(model.margin_, distances.min())


def test_rows_without_weight_do_not_count():
    X, y = separable()
    best = max_margin(X[1:], y[1:])
    y[0] = 1 - y[0]
    model = refined().fit(X, y, np.arange(len(y)) > 0)
    assert_allclose(model.margin_, best.margin, rtol=1e-5)


def test_partial_fit_goes_on_from_the_refined_model():
    X, y = separable()
    model = refined().fit(X, y)
    before = parameters(model)
    model.partial_fit(X[:1], y[:1])
    assert_allclose(parameters(model), before, rtol=1e-2)
    assert not hasattr(model, "margin_")
