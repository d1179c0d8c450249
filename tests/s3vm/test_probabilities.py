import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from skadanorm._s3vm.model.calibration import calibrate
from tests.s3vm.data import digits, keep_labels, small


def test_a_known_slope_and_noise_are_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 1))
    truth = 0.1 + 0.8 * expit(3 * scores[:, 0])
    codes = (rng.random(4000) < truth).astype(int)
    calibration = calibrate(scores, np.eye(2)[codes], 1.0)
    found = np.exp(calibration.log_probabilities(scores))[:, 1]
    assert_allclose(found, truth, atol=0.04)


@pytest.mark.parametrize("solver", ["spectral", "sgd"])
@pytest.mark.parametrize("per_class", [1, 5, 100])
def test_they_agree_with_predict_and_beat_the_prior(solver, per_class):
    X, y = digits()
    hidden = keep_labels(y[:1400], per_class)
    model = small(solver=solver, max_iter=3000).fit(X[:1400], hidden)
    probabilities = model.predict_proba(X[1400:])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X[1400:]))
    assert log_loss(y[1400:], probabilities) < 0.8 * np.log(10)


@pytest.mark.parametrize("n_labeled", [150, 1000])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.8, 0.15, 0.05]])
def test_confidence_matches_accuracy_on_noisy_classes(shares, n_labeled):
    X, y = make_classification(
        3000,
        10,
        n_informative=5,
        n_classes=len(shares),
        weights=shares,
        flip_y=0.1,
        random_state=0,
    )
    hidden = np.where(np.arange(1000) < n_labeled, y[:1000], -1)
    model, X, y = small().fit(X[:1000], hidden), X[1000:], y[1000:]
    probabilities = model.predict_proba(X)
    prior = np.tile(np.bincount(y) / len(y), (len(y), 1))
    assert probabilities.max(axis=1).mean() == pytest.approx(
        model.score(X, y), abs=0.08
    )
    assert log_loss(y, probabilities) < log_loss(y, prior)


def test_labels_that_mean_nothing_give_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 20)), rng.integers(2, size=600)
    model = small().fit(X[:300], keep_labels(y[:300], 40))
    assert model.predict_proba(X[300:]).max(axis=1).mean() < 0.62
