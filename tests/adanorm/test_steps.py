import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import kstest

from skadanorm import AdaNormLogisticClassifier
from skadanorm._base.parameters import draw_seed
from tests.adanorm.data import noisy, parameters, plain
from tests.adanorm.reference import ball_noise, fit_in_order, loss_and_slopes


def assert_equals_reference(X, y, container, **params):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = plain(shuffle=False, max_iter=3, tol=None, **params)
    model.fit(container(X), y, weights)
    coef, intercept, curve = fit_in_order(
        X.astype(float), y, weights, max_iter=3, seed=draw_seed(0), **params
    )
    assert_allclose(model.coef_, coef, rtol=1e-7, atol=1e-10)
    assert_allclose(model.intercept_, intercept, rtol=1e-7, atol=1e-10)
    assert_allclose(model.loss_curve_, curve, rtol=1e-7)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"eta0": 0.5, "average": False},
        {"eta0": 9.0, "loss": "exponential", "fit_intercept": False},
        {"loss": "exponential", "class_weight": "balanced"},
        {"alpha": 0.1, "standardize": True},
        {"alpha": 30.0, "eta0": 1.0, "standardize": True},
        {"standardize": True, "fit_intercept": False},
        {"batch_size": 7, "alpha": 0.1, "standardize": True},
        {"batch_size": 1000},
        {"gradient_noise": 0.5, "alpha": 0.1, "standardize": True},
        {"gradient_noise": 0.5, "batch_size": 3, "fit_intercept": False},
        {"half_life": 30, "standardize": True, "alpha": 0.01},
        {"half_life": 30, "standardize": True, "batch_size": 4},
        {"half_life": 2, "eta0": 0.1},
    ],
    ids=str,
)
def test_every_step_equals_the_reference(params, n_classes, container):
    X, y = noisy(50, 19, n_classes, density=0.5)
    assert_equals_reference(np.abs(X).astype(np.float32), y, container, **params)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("alpha", [0.0, 300.0])
def test_wide_rows_equal_the_reference(n_classes, alpha):
    X, y = noisy(31, 451, n_classes)
    assert_equals_reference(X, y, np.asarray, alpha=alpha)


def test_robust_scaling_of_clean_rows_equals_the_reference():
    assert_equals_reference(*noisy(31, 100), np.asarray, standardize="robust")


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_float_eta0_is_equation_1(method):
    X, y = noisy(80)
    X[0] = 0  # no step while S is 0
    theta, S = np.zeros(6), 0
    for x, label in zip(X[1:], y[1:], strict=True):
        gradient = (1 / (1 + np.exp(-theta @ x)) - label) * x
        S += gradient @ gradient
        theta -= 0.7 * gradient / np.sqrt(S)
    model = AdaNormLogisticClassifier(
        eta0=0.7,
        average=False,
        fit_intercept=False,
        shuffle=False,
        max_iter=1,
        tol=None,
    )
    model.fit(X, y) if method == "fit" else model.partial_fit(X, y, [0, 1])
    assert_allclose(model.coef_[0], theta, rtol=1e-12)
    assert model.t_ == 80


def test_noise_is_uniform_in_its_ball():
    draws = np.array([ball_noise((3,), 2.0, 1, step) for step in range(1000)])
    lengths = np.linalg.norm(draws, axis=1)
    assert kstest((lengths / 2) ** 3, "uniform").pvalue > 0.01
    assert kstest(draws[:, 0] / lengths, "uniform", (-1, 2)).pvalue > 0.01


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize("scores", [[0.3], [9.0], [1.0, -2.0, 8.0]])
def test_slopes_are_the_derivative_of_the_loss(loss, scores):
    def at(point):
        return loss_and_slopes(np.array(point), 0, loss)

    numerical = approx_fprime(scores, lambda point: at(point)[0])
    assert_allclose(at(scores)[1], numerical, atol=1e-4)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_huge_scores_do_not_overflow(loss):
    X, y = noisy(50, n_classes=3)
    model = AdaNormLogisticClassifier(loss=loss, eta0=1e6, max_iter=3, tol=None)
    model.fit(X, y)
    assert np.isfinite(model.loss_curve_).all()
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_overflow_is_refused_and_leaves_the_model_as_it_was():
    X, y = noisy(50)
    model = plain().fit(X, y)
    before = parameters(model)
    with pytest.raises(ValueError, match="scale of X"):
        model.partial_fit(X * 1e99, y, sample_weight=1e99)
    assert (parameters(model) == before).all()
