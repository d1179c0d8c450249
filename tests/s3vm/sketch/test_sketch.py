import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist

from skadanorm._s3vm.metric import distances
from skadanorm._s3vm.metric.distances import Distances
from skadanorm._s3vm.sketch.kmeans import HUB_PENALTY, _lloyd_step, cluster_rows
from skadanorm._s3vm.sketch.prototypes import SPARSE_CENTER_ENTRIES, Rows
from skadanorm._s3vm.sketch.summary import merge_sketches, sketch_rows
from skadanorm._s3vm.sketch.ward import merge_down
from tests.s3vm import reference
from tests.s3vm.data import documents


def rows_of(X, codes=None, weights=None):
    n_rows = X.shape[0]
    codes = np.full(n_rows, -1) if codes is None else codes
    weights = np.ones(n_rows) if weights is None else weights
    return Rows(X, np.arange(n_rows), codes.astype(np.int32), weights)


def moments(clusters):
    squares = (clusters.centers**2).sum(axis=1) + clusters.spreads
    weights = clusters.weights
    return [weights.sum(), *(weights @ clusters.centers), weights @ squares]


@pytest.mark.parametrize("as_centers", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("as_rows", [np.asarray, sp.csr_matrix])
def test_the_ruler_gives_the_rbf_kernel(as_centers, as_rows):
    X, centers = np.random.default_rng(0).poisson(0.5, (2, 30, 9)).astype(float)
    kernel = Distances(as_centers(centers), 0.2, X.dtype).kernel(as_rows(X))
    assert_allclose(kernel, np.exp(-0.2 * cdist(X, centers, "sqeuclidean")))


@pytest.mark.parametrize("far", [slice(None), slice(10)])
def test_float32_keeps_its_precision_far_from_the_origin(far):
    X = np.random.default_rng(0).normal(size=(30, 5))
    X[far] += 1e5
    X = X.astype(np.float32)
    exact = np.exp(-0.3 * cdist(X, X, "sqeuclidean"))
    assert_allclose(
        Distances(X.astype(float), 0.3, X.dtype).kernel(X), exact, atol=1e-5
    )


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_lloyd_step_matches_the_reference(sparse, n_jobs, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 100)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 6)), rng.uniform(0.5, 3, 200)
    rows = rows_of(X, weights=weights)
    start = cluster_rows(rows.take(slice(50)), 12, sparse, [0], None)
    centers = start.centers.toarray() if sparse else start.centers
    expected = reference.lloyd_step(X, weights, centers, HUB_PENALTY * start.spreads)
    found, _ = _lloyd_step(rows, start, n_jobs, np.inf)
    assert_allclose(found.centers.toarray() if sparse else found.centers, expected[0])
    assert_allclose(found.weights, expected[1])
    assert_allclose(found.spreads, expected[2], atol=1e-12)


@pytest.mark.parametrize("size", [1, 7, 59])
def test_merges_are_wards(size):
    X = np.random.default_rng(0).normal(size=(60, 3))
    groups = cut_tree(linkage(X, "ward"), size).ravel()
    expected = [X[groups == group].mean(axis=0) for group in np.unique(groups)]
    found = merge_down(rows_of(X).as_prototypes(False), size).centers
    assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0))


@given(st.integers(0, 99), st.integers(3, 30), st.integers(1, 30), st.integers(1, 90))
def test_a_stream_keeps_each_class_s_weight_mean_and_variance(
    seed, labeled_room, unlabeled_room, batch_size
):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(120, 3)).astype(float)  # with many duplicates
    rows = rows_of(X, rng.integers(-1, 3, 120), rng.uniform(0.1, 9, 120))
    room = (labeled_room, unlabeled_room)
    sketch = sketch_rows(rows.take(slice(0)), room, [seed], None)
    for start in range(0, 120, batch_size):
        batch = rows.take(slice(start, start + batch_size))
        sketch = merge_sketches(sketch, sketch_rows(batch, room, [seed], None), room)
        assert len(sketch.labeled) <= labeled_room
        assert len(sketch.unlabeled) <= unlabeled_room
    for code in range(-1, 3):
        kept = sketch.unlabeled if code < 0 else sketch.labeled
        exact = rows.take(rows.codes == code).as_prototypes(False)
        assert_allclose(moments(kept.take(kept.codes == code)), moments(exact))


@pytest.mark.parametrize("size", [2, 7, 25])
def test_each_merge_adds_the_least_variance_whatever_the_weights(size):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40, 12)), rng.uniform(1, 3, 40)
    found = merge_down(rows_of(X, weights=weights).as_prototypes(False), size)
    centers, totals = reference.ward(X, weights, size)
    assert_allclose(found.centers[found.weights.argsort()], centers[totals.argsort()])


def test_sparse_centres_stay_short_and_single_rows_whole():
    X, _ = documents()
    rows = rows_of(X)
    for clusters in (
        cluster_rows(rows, 5, True, [0], None),
        merge_down(rows.as_prototypes(True), 5),
    ):
        assert np.diff(clusters.centers.indptr).max() == SPARSE_CENTER_ENTRIES
    long, _ = documents(20, length=900)
    merged = merge_down(rows_of(long).as_prototypes(True), 19)
    single = merged.centers[merged.weights == 1].toarray()
    assert_array_equal(cdist(single, long.toarray()).min(axis=1), 0)
