import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm.gp import self_training
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.metric.evidence import INTERCEPT_VARIANCE
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model.settings import read_settings
from tests.s3vm import reference
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(80, 3)) * [3, 2, 1]
CODES = np.digitize(X[:, 0], [-1, 1])
BASIS = Basis(points(X[:30]), 5, "adaptive")
LABELS = Labels.of(points(X[30:70], CODES[30:70], np.linspace(1, 3, 40)))


def condition(metric="euclidean", basis=BASIS, labels=LABELS, **params):
    settings = read_settings(BudgetedS3VMClassifier(**params))
    return Posterior.of(basis, labels, Metric(metric), settings)


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_given_its_sites_it_is_a_plain_gaussian_process(metric):
    posterior = condition(metric)
    blocks = [
        k.between(k) for k in posterior.at(posterior.basis.place(points(X))).kernels
    ]
    prior = np.tensordot(posterior.fit.variances[:-1], blocks, 1) + INTERCEPT_VARIANCE
    precisions, shifts = posterior.fit.sites
    targets = LABELS.directions * (shifts / precisions)[:, np.newaxis]
    mean, covariance = reference.gaussian_process(
        prior, np.arange(30, 70), targets, 1 / precisions
    )
    anchors, others = (
        posterior.at_anchors,
        posterior.at(posterior.basis.place(points(X[70:]))),
    )
    latents = anchors, posterior.at_labels, others
    for latent, rows in zip(latents, np.split(np.arange(80), [30, 70]), strict=True):
        assert_allclose(latent.means, mean[rows], atol=5e-3)
        assert_allclose(latent.variances, covariance.diagonal()[rows], atol=2e-3)
    assert_allclose(
        posterior.covariance(others, anchors), covariance[70:, :30], atol=2e-3
    )


def test_what_is_given_is_held():
    posterior = condition(C_graph=9, C=4 * LABELS.C_times_noise)
    assert posterior.C_graph == pytest.approx(9)
    assert posterior.noise == pytest.approx(0.25 * (1 - posterior.noise))


def test_a_learned_metric_does_not_flatter_the_labels_it_has_seen():
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(200, 100)), rng.integers(2, size=100)
    basis = Basis(points(rows), 5, "adaptive")
    posterior = condition("learned", basis, Labels.of(points(rows[:100], codes)))
    assert np.mean(posterior.fit.left_out.argmax(axis=1) == codes) < 0.62


def test_in_self_training_each_anchor_hears_only_the_others(monkeypatch):
    """Each round's soft labels come from regressions that each leave one anchor out."""
    heard = []

    def note(class_shares, logits, *_):
        heard.append(logits)
        return np.zeros(3)

    monkeypatch.setattr(self_training, "match_shares", note)
    posterior = condition()
    self_training.self_train(posterior, np.full(3, 1 / 3))

    latent, (precision, shift) = posterior.at_anchors, posterior.fit.sites.sum(axis=1)
    means = latent.means * 2 * LABELS.own_part * precision / shift
    soft = 2 * (softmax(heard[0], axis=1) - 1 / 3)
    covariance = posterior.covariance(latent, latent).astype(float)
    noises = 1 / (3 * self_training.SOFT_LABELS_PER_CLASS * BASIS.shares)
    expected = means.copy()
    for anchor in range(30):
        others = np.delete(np.arange(30), anchor)
        observed = others, (soft - means)[others], noises[others]
        expected[anchor] += reference.gaussian_process(covariance, *observed)[0][anchor]
    found, expected = (each / np.linalg.norm(each) for each in (heard[1], expected))
    assert_allclose(found, expected, atol=1e-4)
