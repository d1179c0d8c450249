import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import noisy


def scores(X, y, **params):
    model = AdaNormLogisticClassifier(alpha=0, shuffle=False, **params)
    return model.fit(X, y).decision_function(X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("origin", [3, 1e8])
def test_it_equals_a_fit_on_standardised_features(origin, container):
    X, y = noisy(300, n_classes=3)
    raw = container((X + origin) * np.geomspace(1e-6, 1e6, 6))
    expected = scores((X - X.mean(0)) / X.std(0), y, standardize=False)
    assert_allclose(scores(raw, y, standardize=True), expected, atol=1e-5)


def test_constant_columns_get_no_weight():
    X, y = noisy(300)
    X[:, :2] = 0, 0.1
    weights = np.random.default_rng(0).random(300)
    model = AdaNormLogisticClassifier(standardize=True).fit(X, y, weights)
    assert not model.coef_[:, :2].any()


def test_rare_columns_do_no_harm():
    X, y = noisy(4000)
    wide = sp.hstack([X, sp.eye(4000)], "csr")
    model = AdaNormLogisticClassifier(standardize=True, random_state=0)
    expected = model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    model.fit(wide[:2000], y[:2000])
    assert model.score(wide[2000:], y[2000:]) > expected - 0.015
