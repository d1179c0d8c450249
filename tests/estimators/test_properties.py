"""What a model must not depend on, over random data and parameters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.learners import (
    adanorm,
    assert_same_scores,
    both_solvers,
    every_learner,
    sgd,
    spectral,
    task,
)

pytestmark = pytest.mark.filterwarnings("ignore:The largest feature")
few_examples = settings(max_examples=8)

SHARED = {"class_weight": st.sampled_from([None, "balanced", {0: 2.5}])}
S3VM = {
    "budget_labeled": st.sampled_from([4, 30, None]),
    "budget_unlabeled": st.sampled_from([0, 5, 30]),
    "gamma": st.sampled_from(["adaptive", "scale"]),
}
PARAMETERS = {
    adanorm: {
        "loss": st.sampled_from(["log_loss", "exponential"]),
        "standardize": st.booleans(),
        "fit_intercept": st.booleans(),
        "average": st.booleans(),
    },
    spectral: S3VM,
    sgd: S3VM | {"maintenance": st.sampled_from(["projection", "removal"])},
}
CONTAINERS = [
    np.asarray,
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=0)[::2],
    sp.csr_matrix,
    sp.csc_array,
    pd.DataFrame,
    lambda X: pl.DataFrame(X, orient="row"),
]


def draw_problem(data, make):
    """Return parameters, rows with some repeats, their labels, and a generator."""
    params = data.draw(st.fixed_dictionaries(SHARED | PARAMETERS[make]))
    seed = data.draw(st.integers(0, 1000))
    X, y = task(make, data.draw(st.integers(12, 40)), 2 + seed % 2, seed)
    rng = np.random.default_rng(seed)
    X += rng.normal(size=X.shape) * (X != 0)
    rows = np.r_[: len(y), rng.integers(len(y), size=4)]
    return params, X[rows], y[rows], rng


@every_learner
@few_examples
@given(st.data(), st.sampled_from(CONTAINERS), st.sampled_from(["f8", "f4", "i2"]))
def test_container_dtype_and_memory_order(make, data, hold, dtype):
    params, X, y, _ = draw_problem(data, make)
    X = (100 * X).astype(dtype)
    held = make(**params).fit(hold(X), y).decision_function(hold(X))
    clean = X.astype(float)
    expected = make(**params).fit(clean, y).decision_function(clean)
    assert_allclose(held, expected, atol=1e-3 if dtype == "f4" else 1e-6)


@every_learner
@few_examples
@given(st.data())
def test_row_order(make, data):
    params, X, y, rng = draw_problem(data, make)
    order = rng.permutation(len(y))
    first, second = make(**params).fit(X, y), make(**params).fit(X[order], y[order])
    assert_same_scores(first, second, X, atol=0)


@every_learner
@few_examples
@given(st.data(), st.sampled_from([1e-40, 1e-3, 7.0, 1e40]))
def test_the_unit_of_the_features(make, data, unit):
    params, X, y, _ = draw_problem(data, make)
    scaled = make(**params).fit(unit * X, y).decision_function(unit * X)
    assert_allclose(scaled, make(**params).fit(X, y).decision_function(X), atol=1e-5)


@every_learner
@few_examples
@given(st.data())
def test_weights_equal_repeats(make, data):
    params, X, y, rng = draw_problem(data, make)
    counts = np.r_[1, 2, 1, rng.integers(4, size=len(y) - 3)]
    repeated = make(**params).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_scores(make(**params).fit(X, y, counts), repeated, X)


@every_learner
@few_examples
@given(st.data())
def test_a_stream_ignores_rows_without_weight(make, data):
    params, X, y, rng = draw_problem(data, make)
    kept = np.r_[[True] * 3, rng.random(len(y) - 3) < 0.7]
    X[~kept] *= 1e6
    weighted = make(**params).partial_fit(X, y, np.unique(y), kept)
    dropped = make(**params).partial_fit(X[kept], y[kept], np.unique(y))
    assert_same_scores(weighted, dropped, X[kept])


def in_batches(model, X, y, weights, cuts):
    for rows in np.split(np.arange(len(y)), sorted(cuts)):
        model.partial_fit(X[rows], y[rows], np.unique(y), weights[rows])
    return model


@given(st.data(), st.sets(st.integers(1, 15)))
def test_batch_cuts_do_not_change_adanorm(data, cuts):
    params, X, y, rng = draw_problem(data, adanorm)
    weights = rng.exponential(size=len(y)) * (rng.random(len(y)) < 0.8)
    whole, cut = (in_batches(adanorm(**params), X, y, weights, c) for c in ([], cuts))
    assert_same_scores(whole, cut, X)


@few_examples
@given(st.data(), st.sets(st.integers(1, 15)))
def test_batch_cuts_do_not_change_a_sketch_with_room_for_all(data, cuts):
    params, X, y, rng = draw_problem(data, spectral)
    params |= {"budget_labeled": None, "budget_unlabeled": None}
    weights = rng.exponential(size=len(y))
    whole, cut = (in_batches(spectral(**params), X, y, weights, c) for c in ([], cuts))
    assert_same_scores(whole, cut, X, atol=1e-6)


@both_solvers
@few_examples
@given(st.data(), st.sets(st.integers(1, 15), max_size=4))
def test_any_cut_keeps_the_budgets_and_predicting_disturbs_nothing(make, data, cuts):
    params, X, y, _ = draw_problem(data, make)
    params["budget_labeled"] = params["budget_labeled"] or 8
    quiet = in_batches(make(**params), X, y, np.ones(len(y)), cuts)
    asked = make(**params)
    for rows in np.split(np.arange(len(y)), sorted(cuts)):
        asked.partial_fit(X[rows], y[rows], np.unique(y)).predict(X)
    assert_array_equal(asked.dual_coef_, quiet.dual_coef_)
    budget = params["budget_labeled"] + params["budget_unlabeled"]
    assert len(quiet.support_vectors_) <= budget
