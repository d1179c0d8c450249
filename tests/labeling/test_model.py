"""What a pool's model must get right as rows are added and labels confirmed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skadanorm.labeling._model import conditioned
from tests.labeling.data import blobs, small_pool


def test_added_rows_may_differ_in_a_column_that_was_constant():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 6))
    X[:2000, -1], X[2000:, 0] = 0, 0
    y = (X[:, 0] + X[:, -1] > 0).astype(int)
    known = np.r_[:60, 2000:2060]
    pool = small_pool(X[:2000], metric="learned").extend(X[2000:]).add(known, y[known])
    assert pool.estimator_.score(X[2060:], y[2060:]) > 0.9


def test_a_row_that_float32_cannot_hold_leaves_the_pool_as_it_was():
    X, y = blobs([150, 150])
    pool = small_pool(X.astype(np.float32)).add(range(10), y[:10])
    expected = pool.estimator_.predict_proba(X)
    with pytest.raises(ValueError, match="float32"):
        pool.extend(np.full((1, 8), 1e40))
    assert len(pool.y_) == 300
    assert_array_equal(pool.estimator_.predict_proba(X), expected)


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
@pytest.mark.parametrize(("most", "C_graph"), [(99, "auto"), (50, "auto"), (99, 0)])
def test_a_confirmed_label_pulls_harder(metric, most, C_graph, monkeypatch):
    monkeypatch.setattr(conditioned, "MOST_NODES", most)
    X, y = blobs([100, 100])
    pool = small_pool(X, metric=metric, C_graph=C_graph)
    odd = np.flatnonzero(y == 0)[:4]
    pool.add(range(90), y[:90]).add(odd, 1)
    doubted = pool.estimator_.decision_function(X[odd])
    assert (
        np.mean(pool.confirm(odd).estimator_.decision_function(X[odd]) - doubted) > 0.05
    )


def test_class_weights_act_as_they_do_in_fit():
    X, y = blobs([150, 150], spread=6)
    pool = small_pool(X, class_weight={1: 8}, class_prior=[0.5, 0.5])
    model = pool.add(range(60), y[:60]).estimator_
    expected = clone(model).fit(X, pool.y_).predict_proba(X)[:, 1].mean()
    assert expected > 0.7
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(expected, abs=0.03)
