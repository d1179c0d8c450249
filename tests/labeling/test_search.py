"""The order in which a search shows rows, and a pool that grows in place."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RationalQuadratic

from skadanorm.labeling._model import search
from tests.labeling.data import blobs, small_pool


def read(pool, y, n_rounds, batch):
    for _ in range(n_rounds):
        rows = pool.suggest(batch, find=1)
        pool.add(rows, y[rows])
    return np.sum(pool.y_ == 1)


def test_the_order_is_that_of_a_gaussian_process_regression():
    X, y = blobs([130, 20], spread=3)
    pool = small_pool(X).add(np.arange(40), y[:40])
    width = np.sqrt(X.var(axis=0).sum() / search.GAMMA / 2)
    peer = GaussianProcessRegressor(
        RationalQuadratic(width, 1), alpha=search.NOISE, optimizer=None
    ).fit(X[:40], y[:40] - search.PRIOR_MEAN)
    assert_array_equal(
        pool.suggest(20, find=1), 40 + np.argsort(-peer.predict(X[40:]))[:20]
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_one_example_leads_to_the_others_and_their_copies(form):
    X, y = blobs([600, 15], spread=1.5)
    X, y = np.vstack([X, X[y == 1]]), np.append(y, y[y == 1])
    assert read(small_pool(form(X)).add(y.argmax(), 1), y, 4, 10) == 30


def test_a_learned_metric_sees_through_useless_columns():
    X = np.random.default_rng(0).normal(size=(1000, 60))
    y = (X[:, 0] > 1.75).astype(int)
    found = [
        read(small_pool(X, metric=metric).add(np.arange(150), y[:150]), y, 4, 15)
        for metric in ("learned", "euclidean")
    ]
    assert found[0] > found[1] + 5


def test_a_large_pool_is_searched_by_its_best_cells(monkeypatch):
    monkeypatch.setattr(search, "MOST_SCORED", 200)
    monkeypatch.setattr(search, "MOST_NODES", 20)
    X, y = blobs([3000, 30], spread=1.5)
    assert read(small_pool(X).add(y.argmax(), 1), y, 4, 10) == 30


def test_added_rows_merge_into_the_sketch_until_the_pool_has_doubled():
    X, _ = blobs([300, 300])
    pool = small_pool(X[:290]).extend(X[290:400]).extend(X[:5])
    index, rows = pool._learner.index, np.vstack([X[:400], X[:5]])
    weights = index.prototypes.weights
    assert (index.n_sketched, len(weights), weights.sum()) == (290, 200, 405)
    assert weights @ index.prototypes.centers == pytest.approx(rows.sum(axis=0))
    assert_array_equal(index.cells.originals[400:], range(5))
    assert pool.extend(X[400:])._learner.index.n_sketched == 605


@pytest.mark.parametrize(("batch", "n_draws"), [(30, 5), (1, 1)])
def test_the_bound_holds_where_a_kind_of_row_is_unlike_every_find(batch, n_draws):
    """Like a letter in two fonts, each of which lies nearer to other letters."""
    for seed in range(n_draws):
        X, cluster = make_blobs(900, 8, centers=30, random_state=seed)
        far = np.linalg.norm(X - X[0], axis=1).argmax()
        y = np.isin(cluster, cluster[[0, far]]).astype(int)
        pool = small_pool(X, budget_unlabeled=50).add(0, 1)
        while (left := pool.remaining(1)).high > left.found / 4:
            if left.found > 30:  # from one row of the other kind, the rest is easy
                break
            read(pool, y, 1, batch)
        assert left.found > 30
