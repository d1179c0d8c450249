import _thread
import inspect
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import noisy, parameters, plain, separable


def seeded(**params):
    return AdaNormLogisticClassifier(random_state=0, **params)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [0, 1]),
        separable(100),
        separable(20_000, gap=0),
        noisy(100),
        noisy(100, 2000, density=0.01),
        load_iris(return_X_y=True),
        load_digits(return_X_y=True),
    ],
)
def test_defaults_converge_without_a_warning(X, y):
    model = seeded().fit(X, y)
    assert len(model.loss_curve_) == model.n_iter_ < model.max_iter
    assert model.score(X, y) > 0.75


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_as_good_as_logistic_regression(n_classes, loss):
    X, y = noisy(8000, 10, n_classes)
    own, peer = (
        log_loss(y[3000:], model.fit(X[:3000], y[:3000]).predict_proba(X[3000:]))
        for model in (seeded(loss=loss), LogisticRegression())
    )
    assert own < 1.02 * peer


def test_alpha_penalises_the_mean_loss():
    X, y = noisy(500)
    model = plain(alpha=0.05, max_iter=100, tol=None).fit(X, y)
    exact = LogisticRegression(C=1 / (0.05 * 500)).fit(X, y)
    assert_allclose(parameters(model), parameters(exact), atol=0.02)


@pytest.mark.parametrize("unit", [2.0**-300, 2.0**300])
def test_the_units_of_features_and_weights_do_not_matter(unit):
    X, y = noisy(200)
    model = seeded().fit(X * unit, y, np.full(200, unit))
    assert_allclose(model.coef_ * unit, seeded().fit(X, y).coef_)


def test_heavy_weights_do_not_lengthen_an_epoch():
    X, y = noisy(200)
    model = plain(max_iter=1, tol=None).fit(X, y, np.arange(200) * 50.0 + 1)
    assert 200 < model.t_ <= 4 * 200


@pytest.mark.parametrize(("n_rows", "group"), [(20, 10), (250, 4), (1000, 1)])
def test_short_epochs_are_judged_in_groups(n_rows, group):
    model = plain(tol=10.0, n_iter_no_change=1).fit(*noisy(n_rows))
    assert model.n_iter_ == 2 * group


def test_running_out_of_epochs_names_the_remedy():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        seeded(max_iter=2).fit(*noisy(100))


def test_early_stopping_limits_overfitting():
    X, y = noisy(3000, 150)
    early, late = (
        log_loss(y[300:], model.fit(X[:300], y[:300]).predict_proba(X[300:]))
        for model in (plain(early_stopping=True), plain())
    )
    assert early < 0.7 * late


@pytest.mark.parametrize("standardize", [False, True])
def test_a_warm_start_goes_on_where_fit_ended(standardize):
    X, y = noisy(200)
    warm = plain(max_iter=2, tol=None, standardize=standardize, warm_start=True)
    whole = plain(max_iter=4, tol=None, standardize=standardize).fit(X, y)
    assert_array_equal(parameters(warm.fit(X, y).fit(X, y)), parameters(whole))
    with pytest.raises(ValueError, match="warm_start"):
        warm.fit(X, y + 1)


@pytest.mark.parametrize(
    ("unit", "params"),
    [
        (1, {}),
        (1000, {"standardize": True}),
        (1000, {"standardize": True, "eta0": 1.0}),
    ],
)
def test_a_warm_start_learns_in_other_units(unit, params):
    X, y = noisy(500)
    model = seeded(warm_start=True).fit(X * 1000, 1 - y).set_params(**params)
    expected = seeded().fit(X, y).score(X, y)
    assert model.fit(X * unit, y).score(X * unit, y) > expected - 0.02


def test_a_warm_start_takes_the_coefficients_that_it_is_given():
    X, y = noisy(200)
    model = seeded(eta0=1e-9, standardize=True, warm_start=True).fit(X + 3, y)
    model.coef_, model.intercept_ = np.ones((1, 6)), np.ones(1)
    assert_allclose(parameters(model.fit(X, y)), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "hinge"),
        ("eta0", 0),
        ("eta0", [1.0]),
        ("alpha", -1),
        ("l1_ratio", 1.5),
        ("standardize", "yes"),
        ("standardize", 1),
        ("batch_size", 1.0),
        ("average", 1),
        ("gradient_noise", np.nan),
        ("half_life", 0),
        ("max_iter", 0),
        ("tol", "auto"),
        ("n_iter_no_change", 0),
        ("validation_fraction", 1),
        ("class_weight", "even"),
        ("random_state", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    X, y = noisy(20)
    model = AdaNormLogisticClassifier(**{name: value})
    with pytest.raises((TypeError, ValueError), match=name):
        model.fit(X, y)
    with pytest.raises((TypeError, ValueError), match=name):
        model.partial_fit(X, y, [0, 1])


def test_verbose_prints_each_epoch(capsys):
    model = seeded(verbose=1, early_stopping=True).fit(*noisy(200))
    assert capsys.readouterr().out.count("validation loss") == model.n_iter_


def test_callbacks_see_the_model_of_each_epoch():
    callback = pytest.importorskip("sklearn.callback")
    X, y = noisy(200)
    losses = []

    def scorer(model, X, y):
        losses.append(log_loss(y, model.predict_proba(X)))
        return {"log_loss": losses[-1]}

    # The name of this parameter changed in scikit-learn 1.10.
    name = next(iter(inspect.signature(callback.ScoringMonitor).parameters))
    monitor = callback.ScoringMonitor(**{name: scorer})
    seeded(max_iter=3, tol=None).set_callbacks(monitor).fit(X, y)
    first = seeded(max_iter=1, tol=None).fit(X, y)
    assert len(losses) == 3 + 1  # the epochs, and the whole fit
    assert_allclose(losses[0], log_loss(y, first.predict_proba(X)))


def test_ctrl_c_reaches_into_a_pass():
    # The noise makes this one pass last minutes.
    X = sp.eye(20_000, 200_000, format="csr")
    model = seeded(gradient_noise=1.0, eta0=1.0)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, np.arange(20_000) % 2)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_float32_rows_are_never_copied(container):
    values = np.random.default_rng(0).random((40_000, 200), dtype=np.float32)
    X, y = container(values), np.arange(40_000) % 3
    model = seeded(standardize=True, early_stopping=True, max_iter=1, tol=None)
    tracemalloc.start()
    model.fit(X, y).predict_proba(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.8 * values.nbytes
