"""The approximate posterior, against the textbook, sampling, and its own prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skadanorm._s3vm.gp import propagation
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.likelihood import class_probabilities
from skadanorm._s3vm.metric.evidence import INTERCEPT_VARIANCE
from tests.s3vm import reference
from tests.s3vm.data import points

NOISE = 0.2


def rbf(X, gamma=0.5):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def prior_of(kernel, noise=NOISE):
    return (1 - noise) * kernel + INTERCEPT_VARIANCE


def draw_codes(kernel, n_classes, rng, noise=NOISE, size=()):
    """Return labels drawn from the model, a row for each of `size`."""
    root = np.linalg.cholesky(prior_of(kernel, noise) + noise * np.eye(len(kernel)))
    return (root @ rng.normal(size=(*size, len(kernel), n_classes))).argmax(axis=-1)


@pytest.fixture(autouse=True)
def to_convergence(monkeypatch):
    monkeypatch.setattr(propagation, "N_SWEEPS", 25)


def approximate(kernels, codes, noise=None, may_flip=False, copies=1, means=0):
    ones = np.ones(len(codes))
    nodes, is_confirmed = points(ones[:, np.newaxis], codes), ones > may_flip
    labels = Labels(nodes, copies * ones, ones, np.ones(codes.max() + 1), is_confirmed)

    def constrain(variances):
        return np.array([1 - noise, noise]) if noise else variances / variances.sum()

    expected = np.append(np.full(len(kernels), 0.85 / len(kernels)), 0.15)
    fold = slice(None), [kernel.astype(np.float32) for kernel in kernels]
    return propagation.propagate(
        [fold], labels, expected, constrain, None, means
    ), labels


def predict(kernel, codes):
    """Return the probabilities at the nodes that follow the labeled ones."""
    known, prior = slice(len(codes)), prior_of(kernel)
    fitted, labels = approximate([kernel[known, known]], codes, NOISE)
    whitener, duals = propagation.condition(prior[known, known], fitted.sites, labels)
    cross = prior[len(codes) :, known]
    variances = prior.diagonal()[len(codes) :] + NOISE
    variances -= ((cross @ whitener.T) ** 2).sum(axis=1)
    return class_probabilities(cross @ duals / np.sqrt(variances)[:, None])


def test_two_classes_get_the_textbooks_sites():
    rng = np.random.default_rng(0)
    kernel = rbf(rng.normal(size=(40, 2)))
    codes = draw_codes(kernel, 2, rng)
    fitted, _ = approximate([kernel], codes, NOISE)
    signs = 2 * codes - 1
    precisions, shifts = reference.probit_sites(prior_of(kernel), signs, NOISE)
    assert_allclose(fitted.sites[0], precisions, atol=5e-3)
    assert_allclose(fitted.sites[1], signs * shifts, atol=5e-3)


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


def test_a_prior_mean_gives_the_cavities_of_rejection_sampling():
    kernel, codes = rbf(np.array([[-1, -0.5, 0.1, 0.4]]).T), np.array([0, 1, 1, 0])
    means = np.array([[0.2], [-0.5], [0], [0.6]]) * [1, -1]
    root = np.linalg.cholesky(prior_of(kernel, NOISE) + NOISE * np.eye(4))
    scores = means + root @ np.random.default_rng(0).normal(size=(400_000, 4, 2))
    is_met = scores.argmax(axis=2) == codes
    expected = [is_met[np.delete(is_met, i, 1).all(axis=1), i].mean() for i in range(4)]
    fitted, _ = approximate([kernel], codes, NOISE, means=means)
    found = propagation.class_probabilities(fitted.left_out)[np.arange(4), codes]
    assert_allclose(found, expected, atol=0.03)  # as near as without a mean


def test_cavities_are_the_posterior_without_each_site():
    kernel = rbf(np.random.default_rng(0).normal(size=(20, 2)))
    fitted, labels = approximate([kernel], np.arange(20) % 3, NOISE)
    precisions, shifts = fitted.sites
    targets = labels.directions * (shifts / precisions)[:, np.newaxis]
    for row in range(20):
        kept = np.delete(np.arange(20), row)
        mean, covariance = reference.gaussian_process(
            prior_of(kernel), kept, targets[kept], 1 / precisions[kept]
        )
        variance = covariance[row, row]
        scores = mean[row] / np.sqrt(variance + NOISE)
        assert_allclose(fitted.left_out[row], scores, atol=2e-3)
        assert fitted.cavity_variances[row] == pytest.approx(variance, abs=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_copies_that_share_a_site_are_those_that_have_one_each(n_classes):
    rng = np.random.default_rng(0)
    X, codes = rng.normal(size=(8, 2)).repeat(3, axis=0), np.arange(24) % n_classes
    copies = rng.integers(1, 9, 24)
    shared, _ = approximate([rbf(X)], codes, may_flip=True, copies=copies)
    kernel = rbf(X.repeat(copies, axis=0))
    apart, _ = approximate([kernel], codes.repeat(copies), may_flip=True)
    assert_allclose(shared.variances, apart.variances, atol=2e-3)
    assert_allclose(shared.left_out.repeat(copies, axis=0), apart.left_out, atol=2e-3)


@pytest.mark.parametrize("noise", [0.02, 0.6])
def test_the_evidence_finds_the_relevant_kernel_and_the_noise(noise):
    rng = np.random.default_rng(0)
    kernels = [rbf(column, 2) for column in rng.normal(size=(3, 300, 1))]
    fitted, _ = approximate(kernels, draw_codes(kernels[0], 3, rng, noise))
    *weights, found = fitted.variances
    assert weights[0] > 0.75 * sum(weights)
    assert found == pytest.approx(noise, abs=0.15)


def test_random_labels_are_counted_and_lose_their_pull():
    X = np.random.default_rng(0).normal(size=(200, 1)) / 3 + np.resize(
        [[-2], [2]], (200, 1)
    )
    codes, kernel = np.arange(200) % 2, rbf(X)
    codes[:20] = 1 - codes[:20]
    fitted, _ = approximate([kernel], codes, 0.02, may_flip=True)
    assert np.median(fitted.suspicions[:20]) > 0.9
    assert fitted.suspicions[:20].min() > 0.5
    assert fitted.suspicions[20:].max() < 0.1
    # Half of the random labels are right by chance.
    assert fitted.flips.mean() == pytest.approx(0.2, abs=0.05)
    believed, _ = approximate([kernel], codes, 0.02)
    assert not believed.suspicions.any()
    assert fitted.sites[0][:20].max() < believed.sites[0][:20].min() / 5
