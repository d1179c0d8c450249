import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skadanorm import AdaNormLogisticClassifier
from skadanorm._distributed.adanorm import check_distributable
from tests.adanorm.data import noisy, parameters, plain
from tests.adanorm.partitions import fit_on_parts

CUTS = {
    "even": lambda y: np.array_split(np.arange(len(y)), 4),
    "uneven and empty": lambda y: np.split(np.arange(len(y)), [0, 1, 30, 30]),
    "one class each": lambda y: [np.flatnonzero(y == label) for label in np.unique(y)],
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("n_classes", "loss"), [(2, "exponential"), (4, "log_loss")])
def test_any_partitioning_is_as_good_as_one_machine(n_classes, loss, container, cut):
    X, y = noisy(3000, 8, n_classes)
    X = container((X + 2) * np.geomspace(1e-3, 1e3, 8))
    estimator = AdaNormLogisticClassifier(loss=loss, standardize=True, random_state=0)
    model, partitions = fit_on_parts(estimator, X, y, CUTS[cut](y))
    assert model.score(X, y) > estimator.fit(X, y).score(X, y) - 0.01
    assert len(partitions.messages) < 25


def test_no_message_grows_with_the_rows():
    X, y = noisy(40_000, 8)
    _, partitions = fit_on_parts(AdaNormLogisticClassifier(), X, y, CUTS["even"](y))
    sample, *others = partitions.messages
    assert sample < X.nbytes / 10 and max(others) < 4000


def test_rounds_reach_the_weighted_and_penalised_optimum():
    X, y = noisy(500)
    weights = np.random.default_rng(0).integers(4, size=500) * 10.0
    estimator = plain(alpha=0.1, class_weight={0: 3}, tol=0)
    model, _ = fit_on_parts(estimator, X, y, CUTS["one class each"](y), weights)
    weights *= np.where(y, 1, 3)
    exact = LogisticRegression(C=1 / (0.1 * weights.sum()), tol=1e-10).fit(
        X, y, weights
    )
    assert_allclose(parameters(model), parameters(exact), atol=1e-5)


def test_the_result_is_a_repeatable_and_ordinary_model():
    X, y = noisy(2000)
    estimator = AdaNormLogisticClassifier(standardize=True, random_state=0)
    model, again = (fit_on_parts(estimator, X, y, CUTS["even"](y))[0] for _ in range(2))
    assert_array_equal(parameters(model), parameters(again))
    distances = model.decision_function(X) * (2 * y - 1) / np.linalg.norm(model.coef_)
    assert_allclose(model.margin_, distances.min())
    resumed = pickle.loads(pickle.dumps(model)).partial_fit(X[:50], y[:50])
    assert_allclose(parameters(resumed), parameters(model), atol=0.1)
    assert resumed.t_ == model.t_ + 50


@pytest.mark.parametrize(("eta0", "share"), [("auto", 0.75), (1e4, 1 + 1e-9)])
def test_the_start_is_the_better_of_the_merged_model_and_the_prior(eta0, share):
    X, y = noisy(1000)
    estimator = AdaNormLogisticClassifier(
        eta0=eta0, max_iter=1, tol=None, random_state=0
    )
    model, _ = fit_on_parts(estimator, X, y, CUTS["even"](y))
    assert model.loss_curve_[0] < share * np.log(2)


def test_rounds_stop_at_a_quarter_of_tol():
    X, y = noisy(500)
    estimator = plain(tol=0.05, n_iter_no_change=1)
    model, _ = fit_on_parts(estimator, X + 2, y, CUTS["one class each"](y))
    gains = -np.diff(model.loss_curve_) / log_loss(y, np.full(500, y.mean()))
    assert gains[-1] <= 0.05 / 4 < gains[:-1].min() < 0.05


def test_max_iter_caps_the_rounds():
    X, y = noisy(200)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model, _ = fit_on_parts(
            AdaNormLogisticClassifier(max_iter=2), X, y, CUTS["even"](y)
        )
    assert model.n_iter_ == 2


@pytest.mark.parametrize(
    "setting",
    [
        {"refine_margin": True},
        {"early_stopping": True},
        {"half_life": 10},
        {"gradient_noise": 0.1},
        {"l1_ratio": 0.5, "alpha": 0.1},
        {"alpha": -1},
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        check_distributable(AdaNormLogisticClassifier(**setting))
