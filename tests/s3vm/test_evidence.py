"""Repeated rows and weights are evidence, and more labels do no harm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.svm import SVC, LinearSVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm import spectral
from skadanorm.labeling import LabelPool
from tests.s3vm.data import blobs, documents, keep_labels, small
from tests.s3vm.training import fit, on_dask, stream

each_metric = pytest.mark.parametrize("metric", ["euclidean", "learned"])


def answers(n_rows, slopes=(1.5, 1, -1, 0.8), intercept=-2):
    """Yes/no columns, labels, and the probabilities with which they were drawn."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(n_rows, len(slopes))).astype(float)
    truth = expit(X @ slopes + intercept)
    return X, (rng.random(n_rows) < truth).astype(int), truth


def beside_unlabeled_rows(model, X, y):
    return model.fit(X, y, X_unlabeled=X)


def in_a_pool(model, X, y):
    return (
        LabelPool(X, estimator=model, random_state=0).add(range(len(y)), y).estimator_
    )


@each_metric
@pytest.mark.parametrize(
    "train", [fit, beside_unlabeled_rows, stream, on_dask, in_a_pool]
)
def test_yes_no_answers_get_their_probabilities(train, metric):
    X, y, truth = answers(2000)
    found = train(small(metric=metric), X, y).predict_proba(X)[:, 1]
    assert np.abs(found - truth).mean() < 0.06


def test_a_minority_among_yes_no_answers_is_recalled_as_by_a_logistic_regression():
    X, y, _ = answers(3000, (2, 1, -1, 0.8, 0.5, -0.5, 0, 0), -2.7)
    models = BudgetedS3VMClassifier(random_state=0), LogisticRegression()
    own, peers = (recall_score(y, m.fit(X, y).predict(X)) for m in models)
    assert own > peers - 0.07


@each_metric
@pytest.mark.parametrize("n_unlabeled", [0, 100])
@pytest.mark.parametrize("data", [answers(200), blobs(200, 2, spread=4)])
def test_copies_sample_weights_and_class_weights_are_one_thing(
    data, n_unlabeled, metric
):
    X, y = data[0], np.where(np.arange(200) < n_unlabeled, -1, data[1])
    weights = np.where(y == 1, 8, 1)
    expected = small(metric=metric).fit(X, y, weights).predict_proba(X)
    copied = small(metric=metric).fit(X.repeat(weights, axis=0), y.repeat(weights))
    by_class = small(metric=metric, class_weight={0: 1, 1: 8}).fit(X, y)
    for model in copied, by_class:
        assert_allclose(model.predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("weights", "side"),
    [([10, 0.1, 0.1, 0.1, 0.1, 10], 0), ([1, 0.1, 10, 10, 0.1, 0.1], 1)],
)
def test_weights_move_the_boundary_as_they_move_an_svc_s(weights, side):
    """The case is that of scikit-learn's own test of SVC."""
    X = np.array([[-2, 0], [-1, -1], [0, -2], [0, 2], [1, 1], [2, 0]])
    y, between = np.repeat([0, 1], 3), [[-1, 1]]
    for model in SVC(kernel="linear", C=0.01), BudgetedS3VMClassifier():
        assert model.fit(X, y, weights).predict(between) == side


def test_more_labels_than_a_posterior_holds_do_no_harm(monkeypatch):
    monkeypatch.setattr(spectral, "MOST_NODES", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6))
    y = (rng.random(8000) < expit(2 * X[:, 0] + X[:, 1] ** 2 - 2)).astype(int)
    losses = [
        log_loss(
            y[4000:], small(metric="auto").fit(X[:n], y[:n]).predict_proba(X[4000:])
        )
        for n in (100, 400, 4000)
    ]
    assert (np.diff(losses) < 0).all()


def test_many_labels_keep_the_order_of_rows_far_from_the_boundary(monkeypatch):
    """A plain hinge would give all of these the score -1."""
    monkeypatch.setattr(spectral, "MOST_NODES", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    truth = expit(X[:, 0] - 2)
    model = small(metric="auto").fit(X, rng.random(3000) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05  # or 0.095


def test_many_labeled_texts_are_classified_as_by_a_linear_svm(monkeypatch):
    monkeypatch.setattr(spectral, "MOST_NODES", 100)
    X, y = documents(1200, length=12)
    own, peers = (
        model.fit(X[:600], y[:600]).score(X[600:], y[600:])
        for model in (small(metric="auto"), LinearSVC())
    )
    assert own > peers - 0.015


def test_two_labels_in_each_of_many_classes_give_honest_confidence():
    rng = np.random.default_rng(0)
    y = np.arange(1300) % 100
    X = rng.normal(size=(100, 64))[y] + 1.5 * rng.normal(size=(1300, 64))
    model = small(budget_labeled=200, budget_unlabeled=330).fit(X, keep_labels(y, 2))
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(
        model.score(X, y), abs=0.1
    )
