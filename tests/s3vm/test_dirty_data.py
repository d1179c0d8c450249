"""Junk, near-copies and long labeled streams, through the estimator."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons

from tests.s3vm.data import digits, keep_labels, small
from tests.s3vm.training import every_way, on_dask, stream


def moons(n_rows):
    return make_moons(n_rows, noise=0.06, random_state=0)


def circles(n_rows):
    return make_circles(n_rows, noise=0.04, factor=0.5, random_state=0)


def rare_positives(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < 0.03).astype(int)
    X = rng.normal(size=(n_rows, 20))
    X[:, 0] += 3 * y
    return X, y


@every_way
@pytest.mark.parametrize("data", [moons, circles])
def test_junk_rows_do_no_harm(train, data):
    X, y = data(5700)
    X = np.pad(X, [(0, 0), (0, 8)])
    junk = 100 * np.random.default_rng(0).normal(size=(300, 10))
    hidden = np.append(keep_labels(y, 10), np.full(len(junk), -1))
    model = train(small(budget_unlabeled=300), np.vstack([X, junk]), hidden)
    assert model.score(X, y) > 0.98


def test_a_small_scattered_class_is_not_taken_for_junk():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.05).astype(int)
    X = rng.normal(size=(3000, 10)) * np.where(y, 10, 1)[:, np.newaxis]
    hidden = np.where(np.arange(1500) < 100, y[:1500], -1)
    assert small().fit(X[:1500], hidden).score(X[1500:], y[1500:]) > 0.99


@every_way
@pytest.mark.parametrize("budget", [400, 1000])
def test_near_copies_do_no_harm(train, budget):
    X, y = make_moons(150, noise=0.05, random_state=0)
    copies = np.tile(X, (6, 1)) + 1e-4 * np.random.default_rng(0).normal(size=(900, 2))
    hidden = np.append(keep_labels(y, 2), np.full(750, -1))
    model = train(small(budget_unlabeled=budget), copies, hidden)
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize("train", [stream, on_dask])
def test_many_labels_are_about_as_good_as_in_fit(train):
    X, y = rare_positives(12_000, 0)
    test = rare_positives(10_000, 1)
    whole = small(budget_labeled=200).fit(X, y).score(*test)
    assert train(small(budget_labeled=200), X, y).score(*test) > whole - 0.01


def test_one_more_label_after_fit_loses_little():
    X, y = rare_positives(12_000, 0)
    test = rare_positives(10_000, 1)
    model = small(budget_labeled=200).fit(X[1:], y[1:])
    before = model.score(*test)
    assert model.partial_fit(X[:1], y[:1]).score(*test) > before - 0.01


def test_sending_the_same_labels_again_loses_nothing():
    X, y = digits()
    changes = []
    for seed in range(3):
        hidden = keep_labels(y, 10, seed)
        model = small(budget_labeled=50).partial_fit(X, hidden, classes=range(10))
        before = model.score(X, y)
        for _ in range(30):
            model.partial_fit(X[hidden >= 0], y[hidden >= 0])
        changes.append(model.score(X, y) - before)
    assert np.mean(changes) > -0.01
