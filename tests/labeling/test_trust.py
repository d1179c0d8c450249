"""The pool's probabilities where classes overlap, and its rows where one is rare."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import f1_score, log_loss, recall_score

from skadanorm.labeling._model import selection
from tests.labeling.data import label_rounds, small_pool
from tests.s3vm.data import keep_labels, small


def moved(n_rows, n_rare, n_features, gap, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.permutation(n_rows) < n_rare).astype(int)
    return rng.normal(size=(n_rows, n_features)) + gap * np.outer(
        y, np.eye(1, n_features)
    ), y


def logistic(intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 10))
    chances = expit(1.2 * X[:, 0] + 0.8 * X[:, 1] + intercept)
    return X, (rng.random(4000) < chances).astype(int)


@pytest.mark.parametrize("metric", ["euclidean", "auto"])
@pytest.mark.parametrize("is_chosen", [False, True])
def test_where_classes_overlap_the_pool_is_as_calibrated_as_fit(is_chosen, metric):
    X, y = logistic(-1)
    pool, rows = small_pool(X[:2000], metric=metric), np.arange(300)
    label_rounds(pool, y, 6, 50) if is_chosen else pool.add(rows, y[rows])
    plain = small().fit(X[:2000], np.where(np.arange(2000) < 300, y[:2000], -1))
    own, other = (model.predict_proba(X[2000:]) for model in (pool.estimator_, plain))
    accuracy = np.mean(own.argmax(axis=1) == y[2000:])
    assert own.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)
    assert log_loss(y[2000:], own) < 1.05 * log_loss(y[2000:], other)


def test_random_labels_give_a_minority_its_share():
    X, y = logistic(-2.7)
    model = small_pool(X).add(np.arange(400), y[:400]).estimator_
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)


def test_seeds_of_each_class_do_not_make_a_rare_one_common():
    X, y = moved(10_000, 80, 10, 3.5)
    seeds = keep_labels(y, 30)
    models = (
        small_pool(X, seeds).estimator_,
        small(class_prior="estimate").fit(X, seeds),
    )
    own, other = (f1_score(y, model.predict(X)) for model in models)
    assert own > max(other - 0.05, 0.55)


@pytest.fixture(scope="module")
def rare():
    X, y = moved(2500, 25, 50, 5)
    firsts = np.unique(y, return_index=True)[1]
    pool = small_pool(X, budget_unlabeled=1000).add(firsts, y[firsts])
    label_rounds(pool, y, 6, 20)
    return pool, y


def test_plain_rounds_recall_a_class_of_one_percent(rare):
    X, y = moved(10_000, 400, 50, 5, seed=1)
    assert recall_score(y, rare[0].estimator_.predict(X)) > 0.7


def test_rarity_is_not_held_against_a_label(rare):
    pool, y = rare
    assert np.nanmax(pool.suspicion_[y == 1]) < 0.2
    found, sides = np.flatnonzero(pool.y_ == 1), moved(2500, 25, 50, 5)[0][:, 0]
    for row in found[np.argsort(-sides[found])[:3]]:
        assert pool.add(row, 0).suspects()[0] == row
        pool.add(row, 1)


def test_a_small_separate_cluster_is_found():
    X, y = make_blobs([3326] * 3 + [20], 20, cluster_std=2, random_state=0)
    assert 3 in y[label_rounds(small_pool(X, budget_unlabeled=1000), y, 3, 20)]


def test_the_pool_learns_the_metric():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 20))
    y = (np.abs(X[:, 0]) > 0.7).astype(int)
    pool = small_pool(X, metric="learned").add(np.arange(100), y[:100])
    asked = label_rounds(pool, y, 2, 15)
    assert np.median(np.abs(np.abs(X[asked, 0]) - 0.7)) < 0.2  # 0.4 at random
    assert pool.estimator_.score(X, y) > 0.9


def test_a_refit_on_the_pools_labels_is_nearly_its_model():
    X, y = load_digits(return_X_y=True)
    pool = small_pool(X, budget_unlabeled=500)
    label_rounds(pool, y, 4, 20)
    refit = clone(pool.estimator_).set_params(random_state=0).fit(X, pool.y_)
    assert np.mean(refit.predict(X) != pool.estimator_.predict(X)) < 0.04


def test_a_constant_column_far_from_zero_changes_no_suggestion():
    X = load_digits().data[:400]
    stamped = np.column_stack([X, np.full(400, 1.7e18)])
    rows, plain = (
        small_pool(each, budget_unlabeled=400).suggest(15) for each in (stamped, X)
    )
    assert len(set(rows) & set(plain)) > 11


def test_a_pool_works_from_a_read_only_memory_map(tmp_path):
    X, y = load_digits(return_X_y=True)
    pool = small_pool(X[:400]).add(np.arange(30), y[:30])
    joblib.dump(pool, tmp_path / "pool")
    mapped = joblib.load(tmp_path / "pool", mmap_mode="r")
    assert_array_equal(mapped.suggest(5), pool.suggest(5))
    assert_array_equal(mapped.suggest(5, find=3), pool.suggest(5, find=3))
    assert_array_equal(mapped.estimator_.predict(X), pool.estimator_.predict(X))
    assert len(mapped.extend(X[400:410]).suspects()) == 30


def test_a_scarce_class_gets_its_share_of_a_batch_from_the_search():
    X, y = moved(600, 12, 50, 3)
    rows = np.append(np.flatnonzero(y == 0)[:30], y.argmax())
    pool = small_pool(X).add(rows, y[rows])
    assert_array_equal(pool.suggest(10)[5:], pool.suggest(5, find=1))


def test_where_classes_overlap_suggestions_also_leave_the_boundary(monkeypatch):
    X, y = logistic(0)
    X = X[:, :3]

    def gap():
        pool = small_pool(X[:1000]).add(np.arange(100), y[:100])
        return np.abs(pool.estimator_.decision_function(X[pool.suggest(30)])).mean()

    wide = gap()
    monkeypatch.setattr(selection, "BOUNDARY_WIDTH", 0)
    assert wide > 1.3 * gap()
