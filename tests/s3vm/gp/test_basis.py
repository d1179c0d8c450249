from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.graph import Graph
from tests.s3vm.data import points

X = np.random.default_rng(0).normal(size=(100, 3)) * [3, 2, 1]
BASIS = Basis.of(points(X[:80]), 5, None)


def test_components_are_those_of_pca_for_anchors_and_placed_points():
    found = np.vstack([BASIS.nodes.components, BASIS.place(points(X[80:])).components])
    found *= np.sqrt(BASIS.spacing.unit)
    pca = PCA().fit(X[:80])
    assert_allclose(np.abs(found), np.abs(pca.transform(X)), atol=1e-3)


def test_it_sees_no_label():
    coded = replace(points(X[:80]), codes=np.arange(80, dtype=np.int32) % 3)
    nodes = [b.place(points(X[80:])) for b in (BASIS, Basis.of(coded, 5, None))]
    for plain, other in zip(*(n.kernels for n in nodes), strict=True):
        assert_array_equal(plain.between(plain), other.between(other))


@pytest.mark.parametrize("position", range(len(BASIS.nodes.kernels)))
def test_a_point_placed_on_an_anchor_is_that_anchor_and_the_variance_is_one(position):
    anchors, placed = (
        n.kernels[position] for n in (BASIS.nodes, BASIS.place(points(X[:7])))
    )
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
