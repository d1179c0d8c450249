"""The lasso and the elastic net."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import log_loss

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import documents, noisy, parameters, plain, stream
from tests.adanorm.reference import elastic_net


def few_useful(n_rows, n_classes=2, seed=0):
    """Five features that matter, and 35 that do not."""
    X, y = noisy(n_rows, 5, n_classes, density=0.6, seed=seed)
    return np.c_[X, noisy(n_rows, 35, density=0.3, seed=seed + 1)[0]], y


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("n_classes", "l1_ratio", "params"),
    [
        (2, 1.0, {}),
        (3, 1.0, {"average": False}),
        (3, 0.5, {"batch_size": 5}),
        (2, 0.5, {"eta0": 2.0}),
        (3, 0.9, {"standardize": True}),
    ],
)
def test_fit_reaches_the_objective_of_an_exact_solver(
    n_classes, l1_ratio, params, container
):
    X, y = few_useful(600, n_classes)
    spread = X.std(axis=0) if "standardize" in params else 1
    model = plain(alpha=0.02, l1_ratio=l1_ratio, max_iter=200, tol=None, **params).fit(
        container(X), y
    )
    exact, least = elastic_net(X / spread, y, 0.02, l1_ratio)
    coef = model.coef_ * spread
    penalty = l1_ratio * abs(coef).sum() + (1 - l1_ratio) / 2 * (coef**2).sum()
    objective = log_loss(y, model.predict_proba(X)) + 0.02 * penalty
    assert least - 1e-6 < objective < (1.002 if model.average else 1.02) * least
    assert_allclose(model.loss_curve_[-1], least, rtol=0.02)
    assert np.mean((coef == 0) == (exact == 0)) > 0.92
    assert np.mean(coef == 0) > 0.5


@pytest.mark.parametrize("standardize", [False, True, "robust"])
def test_one_pass_of_a_stream_finds_the_zeros(standardize):
    X, y = few_useful(20_000)
    model = stream(X, y, 1000, alpha=0.02, l1_ratio=1.0, standardize=standardize)
    assert np.count_nonzero(model.coef_[:, 5:]) <= 1
    assert model.score(X, y) > stream(X, y, 1000).score(X, y) - 0.02


def test_the_threshold_of_the_manual_selects_the_nonzero_columns():
    X, y = few_useful(2000)
    lasso = AdaNormLogisticClassifier(alpha=0.005, l1_ratio=1.0, random_state=0)
    selector = SelectFromModel(lasso, threshold=1e-300).fit(X, y)
    is_nonzero = selector.estimator_.coef_[0] != 0
    assert (selector.get_support() == is_nonzero).all()
    by_default = SelectFromModel(lasso).fit(X, y).get_support()
    assert by_default.sum() < is_nonzero.sum() < X.shape[1]


def test_a_penalty_can_begin_and_end_in_mid_stream():
    X, y = few_useful(8000)
    X = sp.csr_array(abs(X) * (np.arange(40) > 4) + X * (np.arange(40) <= 4))
    model = stream(X[:500], y[:500], 100, standardize=True)
    for alpha in (0.03, 0):
        before = model.decision_function(X)
        model.set_params(alpha=alpha, l1_ratio=1.0).partial_fit(X[:1], y[:1])
        assert np.abs(model.decision_function(X) - before).mean() < 0.05
        model.partial_fit(X, y)
        assert np.mean(model.coef_[:, 5:] == 0) == pytest.approx(
            float(alpha > 0), abs=0.1
        )


@pytest.mark.parametrize("alpha", [0.005, 0.0])
def test_a_warm_start_follows_a_falling_alpha(alpha):
    X, y = few_useful(600)
    params = {"l1_ratio": 1.0, "max_iter": 50, "tol": None, "random_state": 0}
    model = AdaNormLogisticClassifier(alpha=0.1, warm_start=True, **params).fit(X, y)
    model.set_params(alpha=alpha).fit(X, y)
    objective = log_loss(y, model.predict_proba(X)) + alpha * abs(model.coef_).sum()
    assert objective < 1.01 * elastic_net(X, y, alpha, 1.0)[1]


def test_a_penalty_can_end_at_any_row():
    X, y = few_useful(40)
    for end in range(20, 30):  # among them are rows that bring a new scaling
        models = []
        for rows in (X, sp.csr_array(X)):
            params = {"alpha": 0.03, "l1_ratio": 1.0, "standardize": True}
            model = stream(rows[:end], y[:end], end, **params).set_params(alpha=0)
            models.append(model.partial_fit(rows[end : end + 2], y[end : end + 2]))
        assert_allclose(*map(parameters, models), atol=1e-9)


def test_with_a_half_life_a_long_useless_feature_can_return():
    X, y = few_useful(30_000)
    X[29_000:] = X[29_000:, ::-1]
    model = stream(X, y, 1000, alpha=0.02, l1_ratio=1.0, half_life=300)
    assert model.score(X[29_000:], y[29_000:]) > 0.72


def test_a_compact_sparse_model_takes_a_few_kilobytes():
    X, y = documents(2000, 2**20, n_classes=8)
    model = AdaNormLogisticClassifier(alpha=1e-3, l1_ratio=1.0, random_state=0)
    small = model.fit(X, y).compact()
    assert small.score(X, y) == model.score(X, y) > 0.8
    assert len(pickle.dumps(small)) < 5000
