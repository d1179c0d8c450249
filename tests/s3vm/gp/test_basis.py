import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.graph import Graph, leading_eigenpairs
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(100, 3)) * [3, 2, 1]
BASIS = Basis(points(X[:80]), 5, "adaptive")


def test_components_are_those_of_pca_for_anchors_and_placed_points():
    found = np.vstack([BASIS.nodes.components, BASIS.place(points(X[80:])).components])
    found *= np.sqrt(BASIS.spacing.unit)
    pca = PCA().fit(X[:80])
    assert_allclose(np.abs(found), np.abs(pca.transform(X)), atol=1e-3)


@pytest.mark.parametrize("term", BASIS.terms)
def test_a_point_placed_on_an_anchor_is_that_anchor_and_the_variance_is_one(term):
    anchors, placed = term.at(BASIS.nodes), term.at(BASIS.place(points(X[:7])))
    matrix = anchors.between(anchors)
    assert_allclose(placed.between(anchors), matrix[:7], atol=2e-3)
    assert_allclose(placed.between(placed), matrix[:7, :7], atol=2e-3)
    assert_allclose(anchors.diagonal(), matrix.diagonal(), atol=1e-5)
    assert 0.85 < matrix.diagonal().mean() < 1.001  # far points are cut back
    assert np.linalg.eigvalsh(matrix.astype(float))[0] > -1e-3


def test_the_cut_is_near_zero_along_a_gap_and_large_across_it():
    side = np.arange(80) % 2
    apart = X[:80] + 100 * side[:, np.newaxis]
    graph = Graph.of(cdist(apart, apart, "sqeuclidean"), np.full(80, 1 / 80), 5)
    assert graph.cut(np.eye(2)[side]) < 0.002
    assert graph.cut(np.eye(2)[np.arange(80) // 40]) > 0.3


def test_subspace_iteration_finds_the_leading_eigenpairs():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(400, 400)))[0]
    values = 1 / np.arange(1, 401)
    found, vectors = leading_eigenpairs(((axes * values) @ axes.T).__matmul__, 400)
    assert_allclose(found[:50], values[:50], rtol=0.01)
    assert_allclose(np.abs(np.diag(vectors.T @ axes)[:20]), 1, atol=1e-3)
