"""The approximate posterior, against the textbook, sampling, and its own prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.likelihood import class_probabilities
from skadanorm._s3vm.gp.propagation import (
    INTERCEPT_VARIANCE,
    Fold,
    Gaussian,
    Hyperprior,
    propagate,
)
from tests.s3vm import reference

NOISE = 0.2


def rbf(X, gamma=0.5):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def prior_of(kernel, noise=NOISE):
    return (1 - noise) * kernel + INTERCEPT_VARIANCE


def draw_codes(kernel, n_classes, rng, noise=NOISE, size=()):
    """Return labels drawn from the model, a row for each of `size`."""
    root = np.linalg.cholesky(prior_of(kernel, noise) + noise * np.eye(len(kernel)))
    return (root @ rng.normal(size=(*size, len(kernel), n_classes))).argmax(axis=-1)


def approximate(kernels, codes, noise_ratio=None, may_flip=False, n_sweeps=25):
    labels = Labels.of(codes, np.ones(len(codes)), np.full(len(codes), not may_flip))
    no_graphs = np.zeros(len(kernels), bool)
    hyperprior = Hyperprior(np.ones(len(kernels)), no_graphs, None, noise_ratio)
    fold = Fold(slice(None), [kernel.astype(np.float32) for kernel in kernels])
    return propagate([fold], labels, hyperprior, n_sweeps), labels


def predict(kernel, codes):
    """Return the probabilities at the nodes that follow the labeled ones."""
    known, prior = slice(len(codes)), prior_of(kernel)
    fitted, labels = approximate([kernel[known, known]], codes, NOISE / (1 - NOISE))
    gaussian = Gaussian(prior[known, known], fitted.sites, labels)
    cross = prior[len(codes) :, known]
    variances = prior.diagonal()[len(codes) :] + NOISE
    variances -= ((cross @ gaussian.whitener.T) ** 2).sum(axis=1)
    return class_probabilities(cross @ gaussian.duals / np.sqrt(variances)[:, None])


def test_two_classes_get_the_textbooks_sites():
    rng = np.random.default_rng(0)
    kernel = rbf(rng.normal(size=(40, 2)))
    codes = draw_codes(kernel, 2, rng)
    fitted, _ = approximate([kernel], codes, NOISE / (1 - NOISE))
    signs = 2 * codes - 1
    precisions, shifts = reference.probit_sites(prior_of(kernel), signs, NOISE)
    assert_allclose(fitted.sites.precisions, precisions, atol=5e-3)
    assert_allclose(fitted.sites.shifts, signs * shifts, atol=5e-3)


@pytest.mark.parametrize(("n_classes", "tolerance"), [(2, 0.02), (3, 0.05)])
def test_predictions_are_those_of_rejection_sampling(n_classes, tolerance):
    kernel = rbf(np.array([[-2, -1.2, 0.1, 0.4, 1.5, -1.6, -0.5, 0.3, 1, 4]]).T)
    codes = np.array([0, 0, 1, 1, 2]) % n_classes
    draws = draw_codes(kernel, n_classes, np.random.default_rng(0), size=(300_000,))
    kept = draws[(draws[:, :5] == codes).all(axis=1), 5:]
    expected = np.eye(n_classes)[kept].mean(axis=0)
    assert_allclose(predict(kernel, codes), expected, atol=tolerance)


@pytest.mark.parametrize(("n_classes", "tolerance"), [(2, 0.03), (4, 0.05)])
def test_data_from_the_model_gets_calibrated_probabilities(n_classes, tolerance):
    rng, sure, right = np.random.default_rng(0), [], []
    while len(sure) < 6000:
        kernel = rbf(rng.normal(size=(160, 2)))
        codes = draw_codes(kernel, n_classes, rng)
        if len(set(codes[:60])) == n_classes:
            probabilities = predict(kernel, codes[:60])
            sure.extend(probabilities.max(axis=1))
            right.extend(probabilities.argmax(axis=1) == codes[60:])
    for third in np.array_split(np.argsort(sure), 3):
        stated, found = (np.array(each)[third].mean() for each in (sure, right))
        assert stated == pytest.approx(found, abs=tolerance)


def test_cavities_are_the_posterior_without_each_site():
    rng = np.random.default_rng(0)
    kernel = rbf(rng.normal(size=(20, 2)))
    fitted, labels = approximate([kernel], np.arange(20) % 3)
    prior, sites = prior_of(kernel), fitted.sites
    means, variances = Gaussian(prior, sites, labels).cavities()
    targets = labels.directions * (sites.shifts / sites.precisions)[:, np.newaxis]
    for row in range(20):
        kept = np.delete(np.arange(20), row)
        noises = 1 / sites.precisions[kept]
        mean, covariance = reference.gaussian_process(
            prior, kept, targets[kept], noises
        )
        assert_allclose(means[row], mean[row], atol=1e-3)
        assert variances[row] == pytest.approx(covariance[row, row], abs=1e-3)


@pytest.mark.parametrize("noise", [0.02, 0.6])
def test_the_evidence_finds_the_relevant_kernel_and_the_noise(noise):
    rng = np.random.default_rng(0)
    kernels = [rbf(column, 2) for column in rng.normal(size=(3, 300, 1))]
    fitted, _ = approximate(kernels, draw_codes(kernels[0], 3, rng, noise))
    values = fitted.hyperparameters
    assert values.weights[0] > 0.75 * values.weights.sum()
    assert values.noise == pytest.approx(noise, abs=0.15)


def test_stray_labels_are_counted_and_lose_their_pull():
    X = np.random.default_rng(0).normal(size=(200, 1)) / 3 + np.resize(
        [[-2], [2]], (200, 1)
    )
    codes, kernel = np.arange(200) % 2, rbf(X)
    codes[:20] = 1 - codes[:20]
    fitted, _ = approximate([kernel], codes, 0.02, may_flip=True)
    assert np.median(fitted.left_out.suspicions[:20]) > 0.9
    assert fitted.left_out.suspicions[:20].min() > 0.5
    assert fitted.left_out.suspicions[20:].max() < 0.1
    # Half of the strays are right by chance.
    assert fitted.hyperparameters.flip_rate == pytest.approx(0.2, abs=0.05)
    believed, _ = approximate([kernel], codes, 0.02)
    assert not believed.left_out.suspicions.any()
    assert fitted.sites.precisions[:20].max() < believed.sites.precisions[:20].min() / 5
