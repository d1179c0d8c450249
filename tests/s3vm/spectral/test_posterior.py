import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skadanorm._s3vm.metric.distances import decay
from skadanorm._s3vm.spectral import evidence, kernels
from skadanorm._s3vm.spectral.basis import Basis
from skadanorm._s3vm.spectral.kernels import ALL
from skadanorm._s3vm.spectral.posterior import Posterior
from skadanorm._s3vm.spectral.regression import OFFSET_VARIANCE, Targets
from tests.s3vm import reference
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(80, 3)) * [3, 2, 1]
CODES = np.digitize(X[:, 0], [-1, 1])
BASIS = Basis.of(points(X[:30]), 5, None)


def kernel_of(features):
    distances = cdist(features, features, "sqeuclidean").astype(np.float32)
    return kernels.rbf("RBF", distances, 0.2, np.full(80, 1 / 80))


@pytest.mark.parametrize("n_labels", [12, 50])
def test_on_a_kept_basis_it_is_a_plain_gaussian_process(n_labels):
    targets = Targets.of(CODES[30 : 30 + n_labels], np.linspace(1, 3, n_labels))
    nodes = BASIS.place(points(X[30 : 30 + n_labels]))
    posterior = Posterior.of(nodes.kernels, targets, noise=0.2)
    blocks = [kernel.block(ALL, ALL).astype(float) for kernel in nodes.kernels]
    prior = np.tensordot(posterior.weights, blocks, 1) + OFFSET_VARIANCE

    def given(kept):
        noises = 0.2 / targets.weights[kept]
        return reference.gaussian_process(
            prior, 30 + kept, targets.values[kept], noises
        )

    everyone = np.arange(n_labels)
    mean, covariance = given(everyone)
    assert_allclose(posterior.scores, mean, atol=1e-3)
    assert_allclose(posterior.covariance(), covariance, atol=1e-3)
    assert_allclose(posterior.variances, np.diag(covariance), atol=1e-3)
    for row in everyone:
        mean, covariance = given(np.delete(everyone, row))
        assert_allclose(posterior.left_out_scores[row], mean[30 + row], atol=1e-3)
        variance = covariance[30 + row, 30 + row]
        assert posterior.left_out_variances[row] == pytest.approx(variance, abs=1e-3)


@pytest.mark.parametrize("largest_group", [50, 20])
def test_mixing_raises_the_evidence_and_finds_the_relevant_kernel(
    largest_group, monkeypatch
):
    monkeypatch.setattr(evidence, "LARGEST_GROUP", largest_group)
    candidates = [kernel_of(X[:, [column]]) for column in range(3)]
    targets = Targets.of(CODES[30:], np.ones(50))
    weights, noise = evidence.mix_kernels(candidates, np.ones(3), targets, None, None)

    def log_evidence(weights, noise):
        mixed = np.tensordot(weights, [k.values[30:, 30:] for k in candidates], 1)
        return reference.log_evidence(mixed, targets.values, noise, OFFSET_VARIANCE)

    assert weights[0] > 0.8
    assert log_evidence(weights, noise) > log_evidence(np.ones(3) / 3, 0.1) + 5


def test_kernels_are_chosen_by_their_evidence():
    targets = Targets.of(CODES[:12], np.ones(12))
    distances, gammas = cdist(X[:12], X[:12], "sqeuclidean"), np.array([0.02, 0.2, 2])
    logs = []
    for gamma in gammas:
        kernel = np.exp(-gamma * distances)
        kernel /= 1 - kernel.mean()
        logs.append(
            [
                reference.log_evidence(kernel, targets.values, noise, OFFSET_VARIANCE)
                for noise in evidence.NOISE_GRID
            ]
        )
    beliefs, _ = evidence.choose_kernel(distances, gammas, decay, targets)
    assert_allclose(beliefs, softmax(logs).sum(axis=1))
