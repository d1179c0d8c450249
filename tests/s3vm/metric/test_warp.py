import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata, zscore

from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.warp import SQUASH, TWO_VALUED_RANGE, warp_of

RNG = np.random.default_rng(0)
X = np.column_stack(
    [
        RNG.normal(size=3000),
        RNG.lognormal(size=3000),
        RNG.poisson(2, 3000),
        RNG.exponential(size=3000) * (RNG.random(3000) < 0.2),
    ]
)

# With one-hot, empty, constant and missing columns, and gaps in the others.
MIXED = np.column_stack(
    [X + 5 * np.eye(4)[0], np.eye(40)[RNG.integers(30, size=3000)], X[:, 3] + 2]
)
MIXED[RNG.random(MIXED.shape) < 0.02 * (np.arange(45) < 8)] = np.nan
MIXED[:, 40], MIXED[:, 41] = 7, np.nan

layouts = pytest.mark.parametrize("layout", [np.asfortranarray, sp.csr_matrix])


def summary(X):
    return Quantiles.of(X, np.ones(X.shape[0]))


def warped_by(X):
    return warp_of(summary(X))


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


@pytest.mark.parametrize(("n_rows", "tolerance"), [(50, 1e-4), (3000, 0.01)])
def test_it_is_the_mean_of_rank_and_squashed_score(n_rows, tolerance):
    rows = X[:n_rows]
    scores = zscore(rows)
    ranks = rankdata(rows, axis=0) / n_rows * np.sqrt(12)
    expected = (ranks + scores / np.sqrt(1 + (scores / SQUASH) ** 2)) / 2
    errors = warped_by(rows)(rows) - expected
    assert np.abs(errors - errors.mean(axis=0)).mean(axis=0).max() < tolerance


@pytest.mark.parametrize("order", [np.arange(3000), np.argsort(X[:, 1])])
def test_merged_summaries_give_the_warp_of_all_rows(order):
    first, *others = map(summary, np.array_split(X[order], 30))
    merged = sum(others, first)
    assert_allclose(merged.weights.sum(), X.size)
    assert np.abs(warp_of(merged)(X) - warped_by(X)(X)).mean(axis=0).max() < 0.01


def test_weights_are_copies_and_missing_cells_do_not_count():
    counts = RNG.integers(4, size=3000)
    gaps = np.vstack([X.repeat(counts, axis=0), np.full((500, 4), np.nan)])
    weighted, copied = Quantiles.of(X, counts.astype(float)), summary(gaps)
    assert_allclose(weighted.values, copied.values)
    assert_array_equal(warp_of(copied)(gaps[-1:]), 0)


@pytest.mark.parametrize("share", [0.5, 0.001])
def test_two_values_are_as_far_apart_however_rare_one_is(share):
    column = 7.0 * (np.arange(3000) < 3000 * share)[:, np.newaxis]
    warped = warped_by(column)(column)
    assert np.ptp(warped) == TWO_VALUED_RANGE


def test_constant_and_empty_columns_vanish():
    rows = np.column_stack([np.full(9, 1e9), np.full(9, np.nan)])
    assert_allclose(warped_by(rows)(np.array([[3.0, 4.0]])), 0, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@layouts
def test_the_warp_is_numpys_interpolation(dtype, layout):
    warp = warped_by(MIXED)
    beyond = np.outer([-1e30, 1e30, np.nan, 0], np.ones(45))
    rows = np.vstack([MIXED, MIXED + 0.1, warp.knots.T, beyond]).astype(dtype)
    columns = zip(rows.T, warp.knots, warp.coordinates, strict=True)
    expected = np.transpose([np.interp(*column) for column in columns])
    expected[np.isnan(rows)] = 0
    warped = warp(layout(rows))
    assert warped.dtype == dtype
    assert_allclose(dense(warped), expected, rtol=0, atol=4 * np.finfo(dtype).eps)


def test_a_column_is_warped_as_it_would_be_alone():
    alone = [warped_by(column)(column) for column in np.hsplit(MIXED, 45)]
    assert_array_equal(warped_by(MIXED)(MIXED), np.hstack(alone))


@pytest.mark.parametrize("origin", [0, -3])
def test_a_usual_value_goes_to_zero_and_other_columns_are_centred(origin):
    warped = warped_by(X + origin)(X + origin)
    assert_array_equal(warped[:, 3] == 0, X[:, 3] == 0)
    assert_allclose(warped[:, :3].mean(axis=0), 0, atol=0.01)
    assert warped[:, :3].all()


@pytest.mark.parametrize("n_parts", [1, 7])
def test_sparse_rows_get_the_summary_of_dense_ones(n_parts):
    order, counts = np.argsort(MIXED[:, 10]), RNG.integers(3, size=3000).astype(float)

    def merged(layout):
        parts = np.array_split(order, n_parts)
        first, *others = (Quantiles.of(layout(MIXED[p]), counts[p]) for p in parts)
        return sum(others, first)

    found, expected = merged(sp.csr_matrix), merged(np.asarray)
    for name in "starts", "values", "weights", "total":
        assert_array_equal(getattr(found, name), getattr(expected, name))
    by_column = np.split(found.weights, found.starts[1:-1])
    assert by_column[10].tolist() == np.bincount(MIXED[:, 10] > 0, counts).tolist()
    assert len(by_column[39]) == 0


@layouts
def test_the_inverse_undoes_it(layout):
    rows = MIXED[:60].copy()
    warp = warped_by(rows)
    found = dense(warp.inverse(warp(layout(rows))))
    rows[:, 3:8] = np.nan_to_num(rows[:, 3:8])  # missing cells get the usual value
    assert_allclose(found, rows, atol=1e-6)


@layouts
def test_the_overshoot_is_the_distance_from_the_range_in_coordinates(layout):
    warp = warped_by(np.array([[1.0, 0, 5, 0], [3, 4, 5, 0]]))
    rows = layout([[2, 4, 5, 0], [0, 12, 9, 9], [np.nan, -4, 0, 0]])
    expected = np.array([[0, 0, 0, 0], [0.5, 2, 0, 0], [0, 1, 0, 0]])
    assert_allclose(dense(warp.overshoot(rows)), TWO_VALUED_RANGE * expected)
