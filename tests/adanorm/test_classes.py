"""Classes that are rare, that come late, or that are added in mid-stream."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss

from skadanorm import AdaNormLogisticClassifier
from tests.adanorm.data import documents, noisy, stream


@pytest.mark.parametrize("shift", [0, 1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_gets_its_true_probability(seed, shift):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200_000, 10)), rng.random(200_000) < 1e-3
    X[:, 0] += shift * y
    probabilities = stream(X, y, 1000, standardize=False).predict_proba(X)[:, 1]
    assert probabilities.mean() == pytest.approx(y.mean(), rel=0.15)
    odds = 1e-3 * np.exp(shift * X[:, 0] - shift**2 / 2)
    assert log_loss(y, probabilities) < 1.03 * log_loss(y, odds / (1 + odds))


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_late_class_is_learned_as_fast_as_by_sgd(is_declared):
    X, y = documents(22_000, 2**16, n_classes=4, topical=0.2)
    kept = np.flatnonzero((y != 1) | (np.arange(len(y)) >= 20_000))
    early, late = kept[kept < 20_000], kept[kept >= 20_000][:400]
    classes = [0, 1, 2, 3]
    own = AdaNormLogisticClassifier(standardize="robust")
    own.partial_fit(X[early], y[early], classes if is_declared else [0, 2, 3])
    peer = SGDClassifier("log_loss", alpha=1e-5, random_state=0)
    peer.partial_fit(X[early], y[early], classes)
    unseen = X[:20_000][y[:20_000] == 1]
    recall, peer_recall = (
        np.mean(model.partial_fit(X[late], y[late], classes).predict(unseen) == 1)
        for model in (own, peer)
    )
    assert recall > 0.9 * peer_recall > 0.4


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"standardize": True, "class_weight": "balanced"},
        {"standardize": "robust", "alpha": 0.01, "l1_ratio": 0.5},
        {"loss": "exponential", "half_life": 1000},
        {"eta0": 1.0, "fit_intercept": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("old", [["b", "d"], ["a", "b", "d"]])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_new_classes_leave_the_odds_of_the_old_and_are_learned(container, old, params):
    X, codes = noisy(4000, n_classes=4, density=0.7)
    X, y = container(X), np.array(list("abcd"))[codes]
    first = np.flatnonzero(np.isin(y, old))[:1000]
    model = stream(X[first], y[first], 100, **params)
    before = model.predict_proba(X)
    model.partial_fit(X[:0], y[:0], list("dcba"))
    assert model.classes_.tolist() == list("abcd")
    after = model.predict_proba(X)[:, np.isin(model.classes_, old)]
    assert_allclose(after / after.sum(axis=1, keepdims=True), before, atol=1e-9)
    assert after.sum(axis=1).mean() > (
        0.5 if {"eta0", "half_life"} & set(params) else 0.98
    )
    expected = stream(X, y, 4000, **params).score(X, y)
    assert model.partial_fit(X, y).score(X, y) > expected - 0.02


def test_a_class_can_be_added_after_fit():
    X, y = noisy(3000, n_classes=3)
    model = AdaNormLogisticClassifier(random_state=0).fit(X[y < 2], y[y < 2])
    model.partial_fit(X, y, [0, 1, 2])
    assert model.score(X, y) > stream(X, y, 3000).score(X, y) - 0.02


def test_a_refused_batch_adds_no_class():
    X, y = noisy(100)
    model = stream(X, y, 100)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, y + 2, [0, 1, 2])
    assert pickle.dumps(model) == before
    assert_array_equal(model.classes_, [0, 1])


def test_a_shift_of_all_intercepts_does_not_favour_a_new_class():
    X, y = noisy(300, n_classes=3)
    model = stream(X, y, 300)
    model.intercept_ -= 100
    assert np.mean(model.partial_fit(X[:0], [], range(4)).predict(X) == 3) < 0.1
