import numpy as np
import pytest
from numpy.testing import assert_allclose

from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import Given, Posterior
from skadanorm._s3vm.gp.propagation import INTERCEPT_VARIANCE
from skadanorm._s3vm.metric.space import Metric
from tests.s3vm import reference
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(80, 3)) * [3, 2, 1]
CODES = np.digitize(X[:, 0], [-1, 1])
BASIS = Basis.of(points(X[:30]), 5, None)


def condition(given=None, metric="euclidean"):
    labels = Labels.of(CODES[30:70], np.linspace(1, 3, 40))
    return Posterior.of(
        BASIS, points(X[30:70]), labels, Metric(metric), given or Given()
    )


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_given_its_sites_it_is_a_plain_gaussian_process(metric):
    posterior = condition(metric=metric)
    blocks = [k.between(k) for k in posterior.kernels(BASIS.place(points(X)))]
    prior = np.tensordot(posterior.weights, blocks, 1) + INTERCEPT_VARIANCE
    sites, directions = posterior.approximation.sites, posterior.labels.directions
    targets = directions * (sites.shifts / sites.precisions)[:, np.newaxis]
    mean, covariance = reference.gaussian_process(
        prior, np.arange(30, 70), targets, 1 / sites.precisions
    )
    anchors, others = posterior.at_anchors, posterior.at(points(X[70:]))
    for latent, rows in (anchors, slice(30)), (others, slice(70, 80)):
        assert_allclose(latent.means, mean[rows], atol=5e-3)
        assert_allclose(latent.variances, covariance.diagonal()[rows], atol=2e-3)
    assert_allclose(
        posterior.covariance(others, anchors), covariance[70:, :30], atol=2e-3
    )


def test_what_is_given_is_held():
    posterior = condition(Given(graph_share=0.9, noise_ratio=0.25))
    assert posterior.graph_share == pytest.approx(0.9)
    assert posterior.noise == pytest.approx(0.25 * posterior.weights.sum())


def test_a_learned_metric_does_not_flatter_the_labels_it_has_seen():
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(200, 100)), rng.integers(2, size=100)
    basis, labels = Basis.of(points(rows), 5, None), Labels.of(codes, np.ones(100))
    posterior = Posterior.of(
        basis, points(rows[:100]), labels, Metric("learned"), Given()
    )
    assert np.mean(posterior.left_out.scores.argmax(axis=1) == codes) < 0.62
