import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from skadanorm._s3vm.gp.likelihood import class_probabilities, label_moments


def by_quadrature(scores, code):
    rivals = np.delete(scores, code)

    def density(value):
        return norm.pdf(value - scores[code]) * norm.cdf(value - rivals).prod()

    return quad(density, -15, 15, points=[0, 3])[0]


def test_two_classes_have_the_probit():
    gaps = np.linspace(-8, 8, 41)
    found = class_probabilities(np.column_stack([0 * gaps, gaps]))[:, 1]
    assert_allclose(found, norm.cdf(gaps / np.sqrt(2)), rtol=1e-2)


@pytest.mark.parametrize("n_classes", [3, 150])
def test_a_class_wins_as_often_as_in_draws(n_classes):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=n_classes)
    winners = (scores + rng.normal(size=(40_000, n_classes))).argmax(axis=1)
    expected = np.bincount(winners, minlength=n_classes) / len(winners)
    assert_allclose(class_probabilities(scores[np.newaxis])[0], expected, atol=0.007)


@pytest.mark.parametrize("n_classes", [2, 5, 150])
def test_moments_are_the_derivatives_of_the_integral(n_classes):
    scores, step = 1.5 * np.random.default_rng(0).normal(size=n_classes), 0.05
    for code in scores.argmin(), scores.argmax():
        shifts = np.outer([-step, 0, step], np.arange(n_classes) == code)
        below, at, above = np.log([by_quadrature(scores + s, code) for s in shifts])
        slope, curvature = (
            (above - below) / step / 2,
            (2 * at - above - below) / step**2,
        )
        found = np.ravel(label_moments(scores[np.newaxis], np.array([code])))
        assert_allclose(found, [np.exp(at), slope, curvature], rtol=0.01)


def test_hopeless_labels_stay_finite():
    moments = label_moments(np.array([[0, 1e6], [1e6, 0]]), np.array([0, 0]))
    assert np.isfinite(moments).all()
    assert 0 < moments[0][0] < 1e-15 < 0.999 < moments[0][1]
