"""Distinct rows, against a dictionary of tuples."""

from collections import Counter

import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from skadanorm._data.features import check_features
from skadanorm._data.row_order import distinct_rows

# Beside 1e30 the other values vanish from a row's hash, so unequal rows collide.
VALUES = st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 1e30])
TABLES = arrays(
    float, st.tuples(st.integers(1, 40), st.integers(1, 3)), elements=VALUES
)


def listed(X, codes, weights, hold=np.asarray):
    rows, totals = distinct_rows(check_features(hold(X)), codes, weights)
    pairs = zip(rows, totals, strict=True)
    return [((*X[row], codes[row]), total) for row, total in pairs]


def codes_and_weights(n_rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(-1, 2, n_rows, dtype=np.int32)
    return codes, rng.integers(0, 3, n_rows).astype(float)


def with_stored_zeros(X):
    full = sp.csr_array(np.ones(X.shape))
    full.data[:] = X.ravel()
    return full


@given(TABLES, st.integers(0, 99))
def test_each_row_and_label_comes_once_with_its_summed_weight(X, seed):
    codes, weights = codes_and_weights(len(X), seed)
    expected = Counter()
    for row, code, weight in zip(X, codes, weights, strict=True):
        expected[(*row, code)] += weight
    assert sorted(listed(X, codes, weights)) == sorted((+expected).items())


@given(TABLES, st.integers(0, 99))
def test_the_order_depends_on_content_alone(X, seed):
    codes, weights = codes_and_weights(len(X), seed)
    order = np.random.default_rng(seed).permutation(len(X))
    expected = listed(X, codes, weights)
    for hold in (np.asarray, sp.csr_array, with_stored_zeros):
        assert listed(X[order], codes[order], weights[order], hold) == expected


def test_the_order_survives_a_change_of_unit_origin_or_precision():
    X = np.random.default_rng(0).integers(0, 9, (200, 5)).astype(float)
    codes, weights = codes_and_weights(200, 0)
    expected = distinct_rows(X, codes, weights)[0]
    for changed in (X * 1e-7, X + 100, X.astype(np.float32)):
        assert (X[distinct_rows(changed, codes, weights)[0]] == X[expected]).all()


def test_no_weight_leaves_no_row():
    rows, totals = distinct_rows(np.ones((3, 2)), np.zeros(3, np.int32), np.zeros(3))
    assert len(rows) == len(totals) == 0


@given(TABLES, st.integers(0, 99))
def test_nan_is_a_value_like_any_other(X, seed):
    codes, weights = codes_and_weights(len(X), seed)
    order = np.random.default_rng(seed).permutation(len(X))

    def listed_with_nan(X, codes, weights, hold):
        with_nan = check_features(hold(np.where(X == 2, np.nan, X)), allow_nan=True)
        rows, totals = distinct_rows(with_nan, codes, weights)
        return [((*X[i], codes[i]), w) for i, w in zip(rows, totals, strict=True)]

    expected = listed_with_nan(X, codes, weights, np.asarray)
    assert sorted(expected) == sorted(listed(X, codes, weights))
    for hold in (np.asarray, sp.csr_array):
        assert listed_with_nan(X[order], codes[order], weights[order], hold) == expected
