import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from skadanorm.labeling._model import conditioned, selection
from tests.labeling.data import blobs, label_rounds, small_pool


def test_the_first_batch_meets_every_cluster():
    X, y = blobs([150, 100, 60, 40, 30, 20])
    assert set(y[small_pool(X).suggest(7)]) == set(range(6))


def test_one_known_class_sends_the_batch_elsewhere():
    X, y = blobs([200, 100, 50, 50])
    known = np.flatnonzero(y == 0)[:20]
    pool = small_pool(X).add(known, y[known])
    assert set(y[pool.suggest(3)]) == {1, 2, 3}


def test_rare_classes_without_a_label_are_found():
    X, y = blobs([600, 600, 600, 12, 12])
    known = np.flatnonzero(y < 3)[:30]
    pool = small_pool(X).add(known, y[known])
    assert {3, 4} <= set(y[label_rounds(pool, y, 2, 5)])


def test_suggested_labels_beat_random_ones():
    X, y = load_digits(return_X_y=True)
    pool, errors = small_pool(X), []
    label_rounds(pool, y, 4, 15)
    for seed in range(3):
        rows = np.random.default_rng(seed).choice(len(y), 60, replace=False)
        errors.append(1 - small_pool(X).add(rows, y[rows]).estimator_.score(X, y))
    assert 1 - pool.estimator_.score(X, y) < 0.7 * np.mean(errors)


@pytest.mark.parametrize("scale", [3, 1000])
def test_junk_gets_no_label(scale):
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    junk = X.mean(axis=0) + scale * X.std(axis=0) * rng.normal(size=(40, 64))
    X, y = np.vstack([X[:800], junk]), np.append(y[:800], rng.integers(10, size=40))
    assert label_rounds(small_pool(X), y, 3, 15).max() < 800


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_get_one_label(jitter):
    X, y = blobs([30, 30], spread=4)
    originals = np.arange(60).repeat(8)
    X = X[originals] + jitter * np.random.default_rng(0).normal(size=(480, 8))
    asked = label_rounds(small_pool(X), y[originals], 4, 12)
    assert len(set(originals[asked])) == 48


def test_a_much_copied_row_does_not_fill_the_shortlist():
    X, y = blobs([50, 50], spread=4)
    originals = np.append(np.zeros(20_000, int), np.arange(100))
    asked = label_rounds(small_pool(X[originals]), y[originals], 2, 45)
    assert len(set(originals[asked])) == 90


def test_skips_steer_away_from_their_like():
    X, y = blobs([100, 100, 100, 100])
    known = np.append(np.flatnonzero(y == 0)[:3], np.flatnonzero(y == 1)[:3])
    pool = small_pool(X).add(known, y[known])
    (first,) = y[pool.suggest(1)]
    (second,) = y[pool.skip(np.flatnonzero(y == first)[:20]).suggest(1)]
    assert {first, second} == {2, 3}


def test_one_skip_does_not_hide_a_class():
    X, y = blobs([100, 10, 10, 10])
    pool = small_pool(X).skip(np.unique(y, return_index=True)[1][1:])
    assert set(y[label_rounds(pool, y, 3, 3)]) == {0, 1, 2, 3}


def test_every_row_comes_once_and_junk_last():
    X, y = blobs([20, 20])
    X[5], X[7] = X[6], 1e6
    pool = small_pool(X).skip([0, 1])
    asked = label_rounds(pool, y, 4, 12)
    assert sorted(asked) == list(range(2, 40))
    assert asked[-1] == 7
    assert len(pool.suggest(3)) == 0


def test_a_batch_may_be_longer_than_the_shortlist(monkeypatch):
    monkeypatch.setattr(selection, "LARGEST_GREEDY_BATCH", 10)
    X, y = blobs([400, 400])
    rows = small_pool(X).add(range(10), y[:10]).suggest(700)
    assert len(set(rows) - set(range(10))) == 700


def test_more_labels_than_a_posterior_holds(monkeypatch):
    monkeypatch.setattr(conditioned, "MOST_NODES", 20)
    X, y = blobs([200, 200, 30])
    known = np.flatnonzero(y < 2)[:150]
    assert 2 in y[small_pool(X).add(known, y[known]).suggest(3)]


def test_the_seed_and_the_answers_fix_the_rows():
    X, y = blobs([400, 400], spread=4)
    pool, other = small_pool(X), small_pool(X)
    for row in label_rounds(pool, y, 2, 5)[::-1]:
        other.add(row, y[row])
    assert_array_equal(pool.suggest(8), other.suggest(8))
    assert set(small_pool(X, pool.y_, seed=1).suggest(8)) != set(pool.suggest(8))


def test_the_greedy_batch_is_that_of_solving_each_step_afresh():
    rng = np.random.default_rng(0)
    features, noise = rng.normal(size=(30, 12)), 0.3
    prior, risks, worths = features @ features.T, rng.random(30), rng.random(27)
    seen, weights = [27, 28, 29], worths * risks[:27]
    for _ in range(5):
        among = prior[np.ix_(seen, seen)] + noise * np.eye(len(seen))
        left = prior - prior[:, seen] @ np.linalg.solve(among, prior[seen])
        gains = {
            x: weights[x] * weights[:10] @ left[:10, x] ** 2 / (left[x, x] + noise)
            for x in set(range(10, 27)) - set(seen)
        }
        seen.append(max(gains, key=gains.get))
    effects, noises = prior[10:, :10] * np.sqrt(weights[:10]), np.full(20, noise)
    no_copies = np.ones(17, bool), np.eye(17) > 0
    picks = selection.greedy(
        effects, prior[10:, 10:], noises, weights[10:], *no_copies, 5
    )
    assert_array_equal(picks + 10, seen[3:])


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
@pytest.mark.parametrize(
    "X",
    [np.ones((1, 2)), np.eye(2), np.eye(3), np.ones((6, 2)), np.eye(2).repeat(3, 0)],
)
def test_tiny_pools(X, metric):
    pool, y = small_pool(X, metric=metric), np.arange(len(X)) % 2
    assert sorted(label_rounds(pool, y, len(X), 1)) == list(range(len(X)))
    assert sorted(pool.suspects()) == list(range(len(X)))
    assert len(X) == 1 or set(pool.estimator_.predict(X)) <= set(y)


@pytest.mark.parametrize("n", [-1, 2.5, "3", None])
def test_the_count_is_checked(n):
    with pytest.raises((TypeError, ValueError), match="n must be an integer"):
        small_pool(np.eye(4)).suggest(n)
