"""Distances, neighbours and the subsamples that they are sought in."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skadanorm._s3vm.sgd import graph
from skadanorm._s3vm.sgd.distances import RowTable

from .helpers import accuracy, blobs, fit


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_distances(container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 19)) * (rng.random((30, 19)) < 0.3)
    X[:10, 4] += 1e9
    X[-1] = 0
    rows = np.arange(30, dtype=np.int64)
    distances = RowTable(container(X)).between(rows, rows)
    assert_allclose(distances, cdist(X, X, "sqeuclidean"), rtol=1e-12)


@pytest.mark.parametrize("count", [1, 4, 49])
def test_the_earlier_row_wins_a_tie(count):
    whole = np.random.default_rng(0).integers(0, 4, (50, 3))
    exact = cdist(whole, whole, "sqeuclidean") + np.diag(np.full(50, np.inf))
    expected = np.sort(exact.argsort(axis=1, kind="stable")[:, :count])
    rows = np.arange(50, dtype=np.int64)
    found = graph.nearest(RowTable(0.1 * whole + 0.7), rows, rows, count)
    assert_array_equal(found, expected)


def test_searches_stay_within_a_subsample(monkeypatch):
    sizes, nearest = [], graph.nearest

    def spy(table, vertices, queries, count):
        sizes.append(len(vertices))
        return nearest(table, vertices, queries, count)

    monkeypatch.setattr(graph, "nearest", spy)
    X, y, codes = blobs(n_rows=100_000, spread=0.7)
    state = fit(X, codes, budget_unlabeled=30, max_iter=1000)
    assert graph.SUBSAMPLE_SIZE / 2 < max(sizes) <= graph.SUBSAMPLE_SIZE
    assert accuracy(state, X[:2000], y[:2000]) > 0.97


def test_a_strong_graph_term_carries_two_labels_along_two_lines():
    along = np.linspace(0, 4, 40)
    X = np.r_[np.c_[along, np.zeros(40)], np.c_[along, np.ones(40)]]
    y = np.repeat([0, 1], 40)
    codes = np.full(80, -1)
    codes[[0, 79]] = 0, 1
    chosen = {"C": 100.0, "gamma": 2.0, "n_neighbors": 4, "max_iter": 100_000}
    assert accuracy(fit(X, codes, C_graph=0.0, **chosen), X, y) < 0.7
    assert accuracy(fit(X, codes, C_graph=300.0, **chosen), X, y) > 0.95
