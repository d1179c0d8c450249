import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skadanorm._s3vm.metric.relevance import learn_components
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.stretch import Stretch

seeds = pytest.mark.parametrize("seed", range(3))


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def root(X, y):
    return learn_components(X, y.astype(int), np.ones(len(y)))[0]


def shares(components):
    return (components**2).sum(axis=1) / (components**2).sum()


def neighbour_accuracy(components, X, y, n_labels):
    rows = Metric("learned", components=components).project(X)
    nearest = cdist(rows[n_labels:], rows[:n_labels]).argmin(axis=1)
    return np.mean(y[nearest] == y[n_labels:])


@seeds
def test_it_finds_two_columns_that_matter_only_together_among_forty(seed):
    X = normal(300, 40, seed)
    assert shares(root(X, X[:, 0] * X[:, 1] > 0))[:2].sum() > 0.8


@seeds
def test_it_finds_two_columns_among_hundreds(seed):
    X = normal(200, 600, seed)
    assert shares(root(X, X[:, 0] + X[:, 1] > 0))[:2].sum() > 0.5


@seeds
def test_a_strong_column_does_not_crowd_out_a_weaker_one(seed):
    X = normal(300, 600, seed)
    assert shares(root(X, 2 * X[:, 0] + X[:, 1] > 0))[1] > 0.05


@seeds
def test_a_few_labels_rule_out_no_column(seed):
    X = normal(8, 20, seed)
    assert shares(root(X, X[:, 0] > np.median(X[:, 0]))).min() > 0.002


def test_labels_of_noise_single_out_no_column():
    y = np.arange(100) % 2
    largest = [shares(root(normal(100, 40, seed), y)).max() for seed in range(8)]
    assert np.median(largest) < 0.1


@seeds
def test_links_find_a_direction_that_no_column_has(seed):
    X = normal(1000, 10, seed)
    y = np.abs(X.sum(axis=1)) > 2
    components = root(X[:300], y[:300])
    diagonal = np.sqrt(shares(components))
    assert neighbour_accuracy(components, X, y, 300) > 0.8
    assert neighbour_accuracy(diagonal, X, y, 300) < 0.7


@seeds
def test_held_out_labels_refuse_links_between_columns_of_noise(seed):
    X = normal(150, 150, seed)
    y = (X[:, 0] > 0) ^ (np.arange(150) % 5 == 0)
    assert len(Stretch.of(root(X, y)).linked) == 0


@seeds
def test_rare_categories_earn_no_weight_from_single_labels(seed):
    X, rng = normal(200, 2, seed), np.random.default_rng(seed)
    y = X[:, 0] + rng.normal(size=200) > 0
    levels = 1.5 * np.eye(300)[rng.integers(300, size=200)]
    found = shares(root(np.hstack([X, levels]), y))
    assert found[0] > 3 * found[2:].max()


@seeds
def test_a_rare_category_that_decides_the_class_comes_first(seed):
    y = np.arange(300) < 6
    assert shares(root(np.column_stack([1.5 * y, normal(300, 20, seed)]), y))[0] > 0.5


@pytest.mark.parametrize("width", [12, 999, 1000, 2**21])
def test_neither_the_layout_nor_empty_columns_change_the_metric(width):
    X = normal(120, 12) * (np.random.default_rng(1).random((120, 12)) < 0.7)
    X[:, 8:] *= X[:, 8:] > 1
    y = X[:, :4].sum(axis=1) + X[:, 8] > 0
    wide = sp.csr_matrix(X)
    wide.resize(120, width)
    metric = Metric("learned", components=root(wide, y))
    projected = metric.project(wide)
    assert_array_equal(metric.stretch.linked, range(8))
    assert projected.indices.max() < 12
    assert_allclose(projected[:, :12].toarray(), X @ root(X, y), atol=1e-9)
    assert_allclose((wide @ metric.components)[:, :12].sum(), projected.sum())


def test_the_root_is_symmetric_and_keeps_the_total_variance():
    X = normal(100, 6) * [1, 1, 0.5, 0.5, 2, 0]
    components = root(X, X[:, 0] + X[:, 1] > 0)
    assert_array_equal(components, components.T)
    assert np.linalg.eigvalsh(components).min() > 0
    assert (X @ components).var(axis=0).sum() == pytest.approx(X.var(axis=0).sum())


def test_a_common_scale_of_the_coordinates_does_not_matter():
    X = normal(100, 6)
    y = X[:, 0] + X[:, 1] > 0
    assert_allclose(root(X / 30, y), root(X, y), atol=1e-6)


def test_labels_of_little_weight_count_for_little():
    X = normal(200, 5)
    is_first = np.arange(200) < 100
    y = (np.where(is_first, X[:, 0], X[:, 1]) > 0).astype(int)
    for column, heavy in enumerate([is_first, ~is_first]):
        found = shares(learn_components(X, y, np.where(heavy, 1, 1e-3))[0])
        assert found[column] > 5 * found[1 - column]


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_any_small_problem_gets_a_positive_definite_root(layout):
    rng = np.random.default_rng(0)
    for _ in range(40):
        n_rows, width = rng.integers(1, 9), rng.integers(1, 5)
        X = rng.integers(rng.integers(1, 4), size=(n_rows, width)).astype(float)
        weights = 10 ** rng.uniform(-6, 2, n_rows)
        codes = 2 * rng.integers(3, size=n_rows)
        found = learn_components(layout(X), codes, weights)[0]
        assert 0 < np.linalg.eigvalsh(found).min() < 1e3
