import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.metric.evidence import INTERCEPT_VARIANCE
from skadanorm._s3vm.svm import width
from tests.s3vm import reference
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(200, 2))


@pytest.mark.parametrize("gamma", [0.02, 2])
def test_the_noise_is_averaged_by_its_evidence(gamma):
    labels = Labels.of(points(X[:12], np.digitize(X[:12, 0], [-0.5, 0.5])))
    kernel = np.exp(-gamma * cdist(X[:12], X[:12], "sqeuclidean"))
    variance = 1 - kernel.mean()
    logs = [
        reference.log_evidence(
            kernel / variance, labels.directions, noise, INTERCEPT_VARIANCE
        )
        for noise in width.NOISE_GRID
    ]
    expected = variance * np.exp(softmax(logs) @ np.log(width.NOISE_GRID))
    assert width.choose_width(labels, gamma)[1] == pytest.approx(expected)


@pytest.mark.parametrize("largest_group", [200, 70])
def test_stripes_get_a_narrower_kernel_than_a_trend(largest_group, monkeypatch):
    monkeypatch.setattr(width, "LARGEST_GROUP", largest_group)
    line = np.linspace(-4, 4, 200)[np.random.default_rng(0).permutation(200)]

    def gamma(codes):
        labels = Labels.of(points(line[:, np.newaxis], codes))
        return width.choose_width(labels, None)[0]

    clouded = line + 2 * np.random.default_rng(1).normal(size=200)
    assert gamma(line // 1 % 2) > 4 * gamma(clouded > 0)
