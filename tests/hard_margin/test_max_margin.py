import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, minimize
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import SVC

from skadanorm._hard_margin import solve
from skadanorm._hard_margin.problem import geometric_margin
from skadanorm._hard_margin.solve import solve_hard_margin
from skadanorm.margin import NotSeparableError, max_margin

pytestmark = pytest.mark.filterwarnings("error")
either_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def separable(n_rows=200, n_features=6, n_classes=2, gap=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3 * n_rows, n_features))
    scores = X @ rng.normal(size=(n_features, n_classes))
    top = np.sort(scores, axis=1)
    kept = np.flatnonzero(top[:, -1] - top[:, -2] >= gap)[:n_rows]
    return X[kept], scores[kept].argmax(axis=1)


def documents(n_rows, n_classes, seed=0):
    """Tf-idf of Zipf-distributed words, a few of which depend on the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    words = rng.zipf(1.15, size=(n_rows, 40)) % 9000
    words[:, :2] += 50 * y[:, None]
    starts = np.arange(0, words.size + 1, 40)
    counts = sp.csr_matrix((np.ones(words.size), words.ravel(), starts))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), y


def constraint_matrix(X, y, n_classes):
    """One row for each (row, rival), over the flattened [coef, intercept]."""
    X = np.c_[X, np.ones(len(X))]
    if n_classes == 2:
        return X * (2 * y - 1)[:, None]
    unit = np.eye(n_classes)
    return np.array(
        [
            np.kron(unit[own] - unit[rival], x)
            for x, own in zip(X, y, strict=True)
            for rival in range(n_classes)
            if rival != own
        ]
    )


def assert_certified(result, X, y, fit_intercept, tol=1e-6):
    """Check feasibility and the dual proof from the public fields alone."""
    codes = np.searchsorted(result.classes, y)
    scores, dual = X @ result.coef.T + result.intercept, result.dual_coef
    if len(result.classes) == 2:
        margins = scores[:, 0] * (2 * codes - 1)
        own = dual[0] * (2 * codes[result.support] - 1)
    else:
        is_own = codes[:, None] == np.arange(len(result.classes))
        margins = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
        own = dual.T[is_own[result.support]]
        assert (dual.T[~is_own[result.support]] <= 0).all()
        assert_allclose(dual.sum(axis=0) / own, 0, atol=1e-12)
    assert (own > 0).all()
    if fit_intercept:
        assert_allclose(dual.sum(axis=1) / own.sum(), 0, atol=1e-12)
    else:
        assert not result.intercept.any()
    bound = np.linalg.norm(dual @ X[result.support]) / own.sum()

    assert margins.min() == pytest.approx(1, abs=tol)
    assert result.margin * np.linalg.norm(result.coef) == pytest.approx(1)
    assert_allclose(result.upper_bound, bound, rtol=tol)
    assert (1 - tol) * result.upper_bound <= result.margin <= result.upper_bound
    assert_allclose(margins[result.support], 1, atol=100 * tol)


@pytest.fixture(params=["pivoting", "ascent"])
def either_solver(request, monkeypatch):
    if request.param == "ascent":
        monkeypatch.setattr(solve, "MOST_UNKNOWNS", 0)
        monkeypatch.setattr(solve, "MOST_PIVOTING_WORK", 0)


def test_the_intercept_is_free_as_in_svc():
    X, y = separable()
    X += 3
    result = max_margin(X, y)
    svc = SVC(kernel="linear", C=1e8, tol=1e-9).fit(X, y)
    assert_allclose(result.coef, svc.coef_, rtol=1e-3)
    assert_allclose(result.intercept, svc.intercept_, rtol=1e-3)
    assert_array_equal(result.support, np.sort(svc.support_))
    assert_allclose(result.dual_coef @ X[result.support], result.coef, rtol=1e-6)


@either_intercept
@pytest.mark.parametrize("n_classes", [2, 4])
def test_equals_a_general_solver(either_solver, fit_intercept, n_classes):
    X, y = separable(60, 4, n_classes, gap=0.5)
    A = constraint_matrix(X, y, n_classes)
    is_coef = np.arange(A.shape[1]) % 5 < 4
    A *= is_coef | fit_intercept
    reference = minimize(
        lambda w: (w[is_coef] @ w[is_coef] / 2, w * is_coef),
        np.zeros(A.shape[1]),
        jac=True,
        constraints={"type": "ineq", "fun": lambda w: A @ w - 1, "jac": lambda w: A},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    result = max_margin(X, y, fit_intercept=fit_intercept)
    assert_allclose(result.coef.ravel(), reference.x[is_coef], atol=1e-4)
    assert_certified(result, X, y, fit_intercept)


@either_intercept
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine, load_digits])
def test_unscaled_real_data(load, fit_intercept):
    X, y = load(return_X_y=True)
    assert_certified(max_margin(X, y, fit_intercept=fit_intercept), X, y, fit_intercept)


HARD_CASES = {
    "scales from 1e-6 to 1e6": lambda X: X * np.logspace(-6, 6, X.shape[1]),
    "huge": lambda X: X * 1e90,
    "tiny": lambda X: X * 1e-90,
    "collinear": lambda X: np.c_[X, X, X.sum(axis=1)],
    "constant columns": lambda X: np.c_[X, 0 * X[:, 0], 0 * X[:, 0] + 0.1],
    "far outlier": lambda X: np.r_[X[:1] * 1e7, X[1:]],
    "more features than rows": lambda X: np.c_[
        X, np.random.default_rng(1).normal(size=(len(X), 500))
    ],
    "float32": lambda X: X.astype(np.float32),
    "sparse": lambda X: sp.csr_array(np.c_[X, 0 * X]),
}


@either_intercept
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_cases_are_certified(case, fit_intercept):
    X, y = separable()
    X = HARD_CASES[case](X)
    assert_certified(max_margin(X, y, fit_intercept=fit_intercept), X, y, fit_intercept)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_moving_or_repeating_the_rows_changes_nothing(n_classes):
    X, y = separable(n_classes=n_classes)
    expected = max_margin(X, y).coef
    assert_allclose(max_margin(X + 1e7, y).coef, expected, atol=1e-5)
    assert_allclose(max_margin(X.repeat(9, axis=0), y.repeat(9)).coef, expected)


@either_intercept
def test_a_tiny_margin_with_every_row_on_it(fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    y = X[:, 0] > 0
    X[:, 0] = np.where(y, 1e-8, -1e-8)
    rotation = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    result = max_margin(X @ rotation, y, fit_intercept=fit_intercept)
    assert_allclose([result.margin, result.upper_bound], 1e-8, rtol=1e-6)


def test_scales_beyond_float64_give_a_separator_and_a_warning():
    X, y = separable()
    X *= np.logspace(-20, 20, X.shape[1])
    with pytest.warns(ConvergenceWarning, match="similar scales"):
        result = max_margin(X, y)
    assert_array_equal(X @ result.coef[0] + result.intercept > 0, y)
    assert 0 < result.margin < result.upper_bound


@either_intercept
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_text_with_thousands_of_support_rows(n_classes, fit_intercept):
    X, y = documents(3000, n_classes)
    tracemalloc.start()
    result = max_margin(X, y, fit_intercept=fit_intercept)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_certified(result, X, y, fit_intercept)
    assert len(result.support) > 2000
    assert peak < 10 * X.data.nbytes


def test_wide_dense_rows_far_from_the_origin_need_no_pivoting(monkeypatch):
    monkeypatch.setattr(solve, "SUSPECTS_AT_STEP", {})
    monkeypatch.delattr(solve, "pivot_rounds")
    X, y = np.random.default_rng(0).normal(100, size=(500, 1500)), np.arange(500) % 3
    assert_certified(max_margin(X, y), X, y, fit_intercept=True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_text_with_a_document_between_two_of_another_class(n_classes):
    X, y = documents(2000, n_classes)
    first, second = np.flatnonzero(y == 0)[:2]
    X = sp.vstack([X, (X[first] + X[second]) / 2])
    with pytest.raises(NotSeparableError, match="not linearly separable"):
        max_margin(X, np.r_[y, 1])
    with pytest.raises(NotSeparableError, match="identical"):
        max_margin(sp.vstack([X[:-1], X[first]]), np.r_[y, 1])


@given(st.integers(0, 10**6), st.integers(2, 4), st.booleans())
def test_separability_agrees_with_linear_programming(seed, n_classes, fit_intercept):
    rng = np.random.default_rng(seed)
    for n_rows in range(n_classes, 14):
        # A small grid is full of ties, duplicates and rows that touch.
        X = rng.integers(-1, 2, size=(n_rows, 4)).astype(float)
        y = np.arange(n_rows) % n_classes
        A = constraint_matrix(X, y, n_classes)
        A *= (np.arange(A.shape[1]) % 5 < 4) | fit_intercept
        program = linprog(0 * A[0], -A, -np.ones(len(A)), bounds=(None, None))
        if program.success:
            result = max_margin(X, y, fit_intercept=fit_intercept)
            assert_certified(result, X, y, fit_intercept)
        else:
            with pytest.raises(NotSeparableError):
                max_margin(X, y, fit_intercept=fit_intercept)


@either_intercept
def test_overlapping_classes_are_refused(either_solver, fit_intercept):
    X, y = separable(5000)
    y[np.abs(X).sum(axis=1).argmin()] ^= 1
    y[0] ^= 1
    blank = sp.csr_array((4, 3)), [0, 1, 0, 1]
    for data in (X, y), load_iris(return_X_y=True), blank:
        with pytest.raises(NotSeparableError, match="not linearly separable"):
            max_margin(*data, fit_intercept=fit_intercept)


@pytest.mark.parametrize("seed", range(5))
def test_overlap_is_proved_among_rarely_used_features(seed):
    # Such features separate a few rows each, so the classes touch on a face only.
    rng = np.random.default_rng(seed)
    X = rng.random((600, 100)) * (rng.random((600, 100)) < np.geomspace(1, 1e-3, 100))
    with pytest.raises(NotSeparableError, match="not linearly separable"):
        max_margin(X, X[:, 0] + 0.1 * rng.normal(size=600) > 0.5)


def test_the_error_is_a_public_value_error():
    assert issubclass(NotSeparableError, ValueError)
    assert b"_hard_margin" not in pickle.dumps(NotSeparableError())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("step", [1, 3])
def test_rows_and_start(either_solver, n_classes, step):
    X, y = separable(2000, n_classes=n_classes)
    rows = np.random.default_rng(0).permutation(2000)[100::step]
    expected = max_margin(X[rows], y[rows])
    codes = ((y + 1) % n_classes).astype(np.int32)
    codes[rows] = y[rows]
    misleading = -expected.coef, expected.intercept
    found = solve_hard_margin(
        X, codes, n_classes, fit_intercept=True, rows=rows, start=misleading
    )
    assert_allclose(found.margin, expected.margin, rtol=2e-6)
    assert_array_equal(found.support, np.sort(rows[expected.support]))
    measured = geometric_margin(X, codes, found.coef, found.intercept, rows)
    assert measured == pytest.approx(found.margin)


@either_intercept
def test_a_class_without_rows_never_wins(either_solver, fit_intercept):
    X, y = separable()
    found = solve_hard_margin(X, y.astype(np.int32), 3, fit_intercept=fit_intercept)
    assert_array_equal((X @ found.coef.T + found.intercept).argmax(axis=1), y)


def test_memory_does_not_follow_the_rows():
    X, y = separable(30_000, 60)
    X = X.astype(np.float32)
    tracemalloc.start()
    max_margin(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_geometric_margin_is_signed_and_never_nan():
    X, codes = np.array([[3.0, 4.0], [-6.0, -8.0]]), np.array([1, 0], np.int32)
    coef, zero = np.array([[3.0, 4.0]]), np.zeros(1)
    for unit in 1, 1e-300, 1e300:
        assert geometric_margin(X, codes, unit * coef, zero) == pytest.approx(5)
    assert geometric_margin(X, codes, -coef, zero) == pytest.approx(-10)
    assert geometric_margin(X, codes, 0 * coef, zero) == 0
    assert geometric_margin(X, codes, 0 * coef, zero + 1) == -np.inf


def test_data_frames_and_string_labels():
    X, y = separable()
    result = max_margin(pd.DataFrame(X), pd.Series(np.where(y, "no", "yes")))
    assert result.classes.tolist() == ["no", "yes"]
    assert_allclose(result.coef, -max_margin(X, y).coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1]}, "one class"),
        ({"y": [1, None]}, "1 missing labels"),
        ({"y": [0, 1, 1]}, "inconsistent"),
        ({"y": [0.5, 1]}, "continuous"),
        ({"X": [[0], [np.nan]]}, "NaN"),
        ({"tol": 0}, "tol"),
        ({"fit_intercept": "no"}, "fit_intercept"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        max_margin(**{"X": [[0], [1]], "y": [0, 1], **change})
