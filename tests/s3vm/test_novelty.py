"""Rows of classes that nobody has labeled."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss, roc_auc_score

from tests.s3vm.data import blobs, digits, documents, keep_labels, small
from tests.s3vm.training import every_way


@every_way
def test_unlabeled_classes_in_the_pool_get_no_confidence(train):
    X, y = digits()
    are_sure = []
    for seed in range(2):
        hidden = np.where(y < 8, keep_labels(y, 12, seed), -1)
        model = train(small(budget_unlabeled=500), X, hidden)
        are_sure.append(model.predict_proba(X).max(axis=1) > 0.9)
        assert roc_auc_score(y < 8, model.score_samples(X)) > 0.93
    is_sure = np.mean(are_sure, axis=0)
    assert is_sure[y >= 8].mean() < 0.25 < 0.7 < is_sure[y < 8].mean()


@pytest.mark.parametrize(
    "params", [{}, {"solver": "sgd"}, {"metric": "learned"}, {"C_graph": 0}], ids=str
)
@pytest.mark.parametrize("n_known", [2, 3])
def test_rows_unlike_any_in_training_score_low(params, n_known):
    X, y = blobs(400, n_classes=4)
    known = y < n_known
    model = small(**params).fit(X[known], keep_labels(y[known], 10))
    scores = model.score_samples(X)
    assert roc_auc_score(known, scores) > 0.93
    assert_allclose(model.compact().score_samples(X), scores, atol=1e-3)


def test_a_class_that_is_declared_but_not_yet_labeled_changes_no_score():
    X, y = blobs(100, n_classes=2, spread=2)
    two, three = (small().partial_fit(X, keep_labels(y, 9), range(n)) for n in (2, 3))
    assert_allclose(three.score_samples(X), two.score_samples(X), atol=1e-6)


def test_familiarity_follows_the_scores_however_far_apart_they_are():
    X, y = blobs(100, n_classes=3)
    expansion = small().fit(X, y)._model.expansion()
    louder = replace(
        expansion,
        dual_coef=20 * expansion.dual_coef,
        intercept=20 * expansion.intercept,
    )
    assert_allclose(louder.familiarities(X, 1), 20 * expansion.familiarities(X, 1))


@pytest.mark.parametrize("name", ["spectral", "sgd"])
def test_models_of_format_1_score_rows_too(name):
    path = Path(__file__).parents[1] / "stored" / "format1" / f"{name}.pkl"
    case = pickle.loads(path.read_bytes())
    model, X = pickle.loads(case["model"]), case["X"]
    assert model.score_samples(X - 6).max() < model.score_samples(X).min()


def test_clear_clusters_get_sharp_probabilities_from_one_label_each():
    X, y = make_blobs(2000, 20, centers=100, random_state=0)
    model = small(budget_unlabeled=600).fit(X, keep_labels(y, 1))
    assert log_loss(y, model.predict_proba(X)) < 0.5  # 4.6 by chance


@pytest.mark.parametrize("far", [[30, 25], [40, 0]])
def test_a_far_cluster_without_labels_gets_no_confidence(far):
    X, y = make_blobs(900, centers=[[0, 0], [6, 0], far], random_state=0)
    model = small().fit(X, np.where(y < 2, keep_labels(y, 10), -1))
    assert model.predict_proba(X[y == 2]).max(axis=1).mean() < 0.75


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_empty", [0, 12])
def test_an_empty_text_gets_the_class_shares_and_a_low_score(metric, n_empty):
    X, y = documents()
    X = sp.diags((np.arange(600) >= n_empty).astype(float)) @ X
    hidden = np.where(np.arange(600) >= 560, y, -1)
    model, empty = small(metric=metric).fit(X, hidden), 0 * X[:1]
    assert model.predict_proba(empty)[0, 1] == pytest.approx(y.mean(), abs=0.1)
    assert model.score_samples(empty) < model.score_samples(X[n_empty:]).min()
