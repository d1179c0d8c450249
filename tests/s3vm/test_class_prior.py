"""Labels that are no fair sample, and classes that weigh more than others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

from tests.s3vm.data import blobs, keep_labels, small
from tests.s3vm.training import every_way


def rare_class(gap, n_rows=2400):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < 0.05).astype(int)
    X = rng.normal(size=(n_rows, 4))
    X[:, 0] += gap * y
    return X, y


@every_way
def test_given_shares_undo_an_even_sample(train):
    X, y = rare_class(3.5)
    hidden = keep_labels(y, 15)
    model = train(small(class_prior=[0.95, 0.05]), X, hidden)
    assert 1 - model.score(X, y) < 0.035 < 0.05 < 1 - small().fit(X, hidden).score(X, y)
    probabilities = model.predict_proba(X)
    assert probabilities[:, 1].mean() == pytest.approx(0.05, abs=0.03)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_the_estimate_finds_a_rare_class(metric):
    X, y = rare_class(3.5)
    hidden = keep_labels(y, 15)
    model = small(metric=metric, class_prior="estimate").fit(X, hidden)
    plain = small(metric=metric).fit(X, hidden)
    assert 1 - model.score(X, y) < 0.75 * (1 - plain.score(X, y))
    assert 0.02 < model.predict_proba(X)[:, 1].mean() < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_the_estimate_does_not_run_away_where_classes_overlap(seed):
    X, y = make_blobs(1000, centers=[[0, 0], [0.5, 0]], random_state=0)
    model = small(class_prior="estimate").fit(X, keep_labels(y, 15, seed))
    assert 0.1 < model.predict_proba(X)[:, 1].mean() < 0.9


def test_wrong_labels_do_not_make_the_estimate_run_away():
    rng, shares = np.random.default_rng(0), []
    for _ in range(4):
        y = rng.choice(4, 1000, p=[0.02, 0.32, 0.33, 0.33])
        X = rng.normal(size=(1000, 10)) + 1.5 * np.eye(4, 10)[y]
        hidden = np.where(np.arange(1000) < 100, y, -1)
        hidden[:12] = np.arange(12) % 4
        model = small(class_prior="estimate").fit(X, hidden)
        shares.append(model.predict_proba(X)[:, 0].mean())
    assert max(shares) < 0.2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_unlabeled_rows_shares_move_the_intercept_alone(n_classes):
    X, y = blobs(90, n_classes, spread=4)
    shares = np.append(0.9, np.full(n_classes - 1, 0.1 / (n_classes - 1)))
    plain, moved = small().fit(X, y), small(class_prior=shares).fit(X, y)
    assert_array_equal(moved.dual_coef_, plain.dual_coef_)
    assert (moved.predict(X) == 0).sum() > (plain.predict(X) == 0).sum() + 5
    with pytest.warns(UserWarning, match="needs unlabeled rows"):
        estimated = small(class_prior="estimate").fit(X, y)
    assert_array_equal(estimated.intercept_, plain.intercept_)


def test_shares_that_are_off_do_not_turn_clear_clusters():
    X, y = blobs(n_classes=2)
    assert small(class_prior=[0.9, 0.1]).fit(X, keep_labels(y, 10)).score(X, y) > 0.99


@pytest.mark.parametrize(
    "keyed", [{"b": 0.8, "a": 0.2}, pd.Series({"b": 0.8, "a": 0.2})]
)
def test_keyed_shares_go_by_label(keyed):
    X, y = blobs(60, n_classes=2, spread=4)
    names = np.array(["a", "b"])[y]
    expected = small(class_prior=[0.2, 0.8]).fit(X, names).intercept_
    assert_allclose(small(class_prior=keyed).fit(X, names).intercept_, expected)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"class_prior": "uniform"}, "one of"),
        ({"class_prior": 0.5}, "one of"),
        ({"class_prior": [1.0]}, "one share for each"),
        ({"class_prior": [95, 5]}, "sum to 1"),
        ({"class_prior": [1.5, -0.5]}, "positive"),
        ({"class_prior": [np.nan, 1]}, "positive"),
        ({"class_prior": ["a", "b"]}, "numbers"),
        ({"class_prior": {0: 0.5, 2: 0.5}}, "names"),
        ({"class_prior": [0.5, 0.5], "solver": "sgd"}, "needs solver='spectral'"),
        ({"class_prior": "estimate", "solver": "sgd"}, "needs solver='spectral'"),
    ],
)
def test_bad_shares_are_refused_with_the_cause(params, cause):
    with pytest.raises(ValueError, match=f"class_prior.*{cause}"):
        small(**params).fit(*blobs(30, n_classes=2))


@every_way
def test_a_heavy_class_weight_does_not_turn_clear_clusters(train):
    X, y = blobs()
    model = train(small(class_weight={0: 1000}), X, keep_labels(y, 20))
    assert model.score(X, y) > 0.995


def test_nor_do_heavy_sample_weights():
    X, y = blobs()
    hidden = keep_labels(y, 20)
    assert small().fit(X, hidden, np.where(hidden == 0, 1000, 1)).score(X, y) > 0.995
