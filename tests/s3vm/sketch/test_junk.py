"""Junk and near-copies, one stage of the sketch at a time."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._s3vm.sketch.junk import clean
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.summary import Sketch, merge_sketches


def points(X, code=-1):
    n_rows = len(X)
    codes = np.full(n_rows, code, np.int32)
    return Prototypes(X, np.ones(n_rows), np.zeros(n_rows), codes)


def square_and_junk(n_rows, n_junk):
    rng = np.random.default_rng(0)
    square = np.pad(rng.random((n_rows, 2)), [(0, 0), (0, 8)])
    return square, 100 * rng.normal(size=(n_junk, 10))


def in_square(prototypes):
    is_inside = (prototypes.centers[:, 2:] == 0).all(axis=1)
    return prototypes.take(is_inside & (prototypes.spreads < 0.02))


def test_k_means_keeps_junk_out_of_the_means_and_loses_no_weight():
    rows = points(np.vstack(square_and_junk(3800, 200))).as_rows()
    prototypes = cluster_rows(rows, 100, False, [0], None)
    assert len(prototypes) <= 100
    assert prototypes.weights.sum() == pytest.approx(4000)
    assert len(in_square(prototypes)) >= 85
    assert in_square(prototypes).weights.sum() == pytest.approx(3800)


def test_k_means_finds_small_far_clusters_that_no_seed_fell_in():
    square, far = square_and_junk(10_000, 3)
    X = np.vstack([square, square[:15] + far.repeat(5, axis=0)])
    prototypes = cluster_rows(points(X).as_rows(), 100, False, [0], None)
    assert prototypes.spreads.max() < 1


@pytest.mark.parametrize("order", ["first", "last", "mixed"])
def test_junk_does_not_take_over_a_stream(order):
    square, junk = square_and_junk(3800, 200)
    X = np.vstack([junk, square] if order == "first" else [square, junk])
    if order == "mixed":
        X = np.random.default_rng(0).permutation(X)
    nothing = points(X[:0])
    sketch = Sketch(nothing, nothing)
    for batch in np.split(X, 40):
        sketch = merge_sketches(sketch, Sketch(nothing, points(batch)), (1, 100))
    assert len(in_square(sketch.unlabeled)) >= 60
    assert in_square(sketch.unlabeled).weights.sum() > 3400


def test_unlabeled_strays_are_dropped_but_no_label_and_no_far_cluster():
    square, junk = square_and_junk(300, 15)
    cluster = square[:5] / 10 + 1000
    unlabeled = points(np.vstack([square, cluster, -cluster[:1], junk[2:]]))
    unlabeled.weights[305] = 50
    with_labels = np.vstack([junk[:2], square[:5]])
    labeled, kept = clean(points(with_labels, 0), unlabeled)
    assert_array_equal(labeled.centers, with_labels)
    assert_array_equal(kept.centers, unlabeled.centers[:306])


@pytest.mark.parametrize("n_features", [1, 2, 10])
@pytest.mark.parametrize("n_rows", [30, 1000])
def test_ordinary_rows_are_not_merged(n_features, n_rows):
    X = np.random.default_rng(0).random((2 * n_rows, n_features))
    labeled, unlabeled = points(X[:n_rows], 0), points(X[n_rows:])
    cleaned = clean(labeled, unlabeled)
    assert cleaned[0] is labeled
    assert len(cleaned[1]) == n_rows


def test_near_copies_become_one_row_of_each_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 5))
    copies = points(X.repeat(6, axis=0) + 1e-4 * rng.normal(size=(600, 5)))
    labeled = replace(copies, codes=np.arange(600, dtype=np.int32) % 2).take(slice(60))
    labeled, unlabeled = clean(labeled, copies)
    assert_allclose(unlabeled.centers, X, atol=1e-3)
    assert_array_equal(unlabeled.weights, 6)
    assert_array_equal(unlabeled.spreads, 0)
    assert_array_equal(labeled.codes, np.arange(20) % 2)
    assert_array_equal(labeled.weights, 3)
