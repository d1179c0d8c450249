import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata, zscore

from skadanorm._s3vm.metric.warp import (
    SQUASH,
    TWO_VALUED_RANGE,
    Magnitudes,
    Quantiles,
    merge_columns,
)

RNG = np.random.default_rng(0)
X = np.column_stack(
    [
        RNG.normal(size=3000),
        RNG.lognormal(size=3000),
        RNG.poisson(2, 3000),
        RNG.exponential(size=3000) * (RNG.random(3000) < 0.2),
    ]
)


def summary(X):
    return Quantiles.of(X, np.ones(X.shape[0]))


@pytest.mark.parametrize(("n_rows", "tolerance"), [(50, 1e-4), (3000, 0.01)])
def test_it_is_the_mean_of_rank_and_squashed_score(n_rows, tolerance):
    rows = X[:n_rows]
    scores = zscore(rows)
    ranks = rankdata(rows, axis=0) / n_rows * np.sqrt(12)
    expected = (ranks + scores / np.sqrt(1 + (scores / SQUASH) ** 2)) / 2
    errors = summary(rows).warp()(rows) - (expected - expected.mean(axis=0))
    assert np.abs(errors).mean(axis=0).max() < tolerance


@pytest.mark.parametrize("order", [np.arange(3000), np.argsort(X[:, 1])])
def test_merged_summaries_give_the_warp_of_all_rows(order):
    first, *others = map(summary, np.array_split(X[order], 30))
    merged = sum(others, first)
    assert_allclose(merged.weights.sum(axis=1), 3000)
    assert np.abs(merged.warp()(X) - summary(X).warp()(X)).mean(axis=0).max() < 0.01


def test_weights_are_copies_and_missing_cells_do_not_count():
    counts = RNG.integers(4, size=3000)
    gaps = np.vstack([X.repeat(counts, axis=0), np.full((500, 4), np.nan)])
    weighted, copied = Quantiles.of(X, counts.astype(float)), summary(gaps)
    assert_allclose(weighted.values, copied.values)
    assert_array_equal(copied.warp()(gaps[-1:]), 0)


@pytest.mark.parametrize("share", [0.5, 0.001])
def test_two_values_are_as_far_apart_however_rare_one_is(share):
    column = 7.0 * (np.arange(3000) < 3000 * share)[:, np.newaxis]
    warped = summary(column).warp()(column)
    assert np.ptp(warped) == TWO_VALUED_RANGE
    assert abs(warped.mean()) < 1e-4


def test_constant_and_empty_columns_vanish():
    rows = np.column_stack([np.full(9, 1e9), np.full(9, np.nan)])
    assert_allclose(summary(rows).warp()(np.array([[3.0, 4.0]])), 0, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.asfortranarray, sp.csr_matrix])
def test_the_warp_is_numpys_interpolation(dtype, layout):
    warp = summary(X).warp()
    beyond = np.outer([-1e30, 1e30, np.nan], np.ones(4))
    rows = np.vstack([X + 0.1, warp.knots.T, beyond]).astype(dtype)
    columns = zip(rows.T, warp.knots, warp.coordinates, strict=True)
    expected = np.nan_to_num(np.transpose([np.interp(*column) for column in columns]))
    warped = warp(layout(rows))
    assert warped.dtype == dtype
    assert_allclose(warped, expected, rtol=0, atol=4 * np.finfo(dtype).eps)


def test_the_inverse_undoes_it():
    warp = summary(X[:50]).warp()
    assert_allclose(warp.inverse(warp(X[:50])), X[:50], atol=1e-6)


def test_magnitudes_keep_zeros_and_merge_with_quantiles():
    rows = sp.csr_matrix([[0, -4, np.nan, 0], [2, 1, 5, 0]])
    warp = Magnitudes.of(rows, np.ones(2))
    assert_array_equal(warp(rows).toarray(), [[0, -1, 0, 0], [1, 0.25, 1, 0]])
    merged = merge_columns(summary(np.array([[-3.0, 1, 1, 1]])), warp)
    assert_array_equal(merged.largest, [3, 4, 5, 1])
