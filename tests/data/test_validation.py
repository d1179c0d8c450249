"""The checks of features, weights and parameters that both estimators share."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_class_weight

from skadanorm._base.parameters import draw_seed
from skadanorm._base.rollback import all_or_nothing
from skadanorm._data.features import check_features, check_magnitude
from skadanorm._data.weights import check_sample_weight, class_factors
from tests.learners import adanorm, sgd, spectral, task


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_clean_features_are_not_copied(dtype):
    X = np.eye(3, dtype=dtype)
    assert np.shares_memory(check_features(X), X)
    sparse = sp.csr_array(X)
    assert np.shares_memory(check_features(sparse).data, sparse.data)


def test_a_stale_claim_of_sorted_indices_is_not_believed():
    X = sp.csr_array([[1.0, 2.0, 0.0]])
    assert X.has_canonical_format
    X.indices[:] = [2, 0]
    checked = check_features(X)
    assert (checked.indices.tolist(), checked.data.tolist()) == ([0, 2], [2, 1])
    assert X.indices.tolist() == [2, 0]


@pytest.mark.parametrize("hold", [np.column_stack, pd.DataFrame, pl.DataFrame])
def test_text_among_the_features_names_the_column_and_the_cure(hold):
    columns = {"size": [1.5, 2.5], "colour": ["red", "blue"]}
    X = hold(list(columns.values()) if hold is np.column_stack else columns)
    cause = r"text in column ('colour'|1) .*'red'.* OneHotEncoder"
    with pytest.raises(ValueError, match=cause):
        check_features(X)


def test_a_list_of_texts_names_the_cure():
    with pytest.raises(ValueError, match="free text with a vectorizer"):
        check_features(["one text", "another"])


@pytest.mark.parametrize(
    ("hold", "tags"),
    [
        (pd.DataFrame, [[1, 2], [3]]),
        (pl.DataFrame, [[1, 2], [3]]),
        (pl.DataFrame, np.eye(2)),
    ],
)
def test_a_column_of_lists_is_named(hold, tags):
    with pytest.raises(ValueError, match="nor dates in column 'tags'"):
        check_features(hold({"size": [1.5, 2.5], "tags": tags}))


@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array, pd.DataFrame])
def test_nan_names_its_columns_and_the_metric_that_takes_it(hold):
    X, y = task(spectral)
    model = spectral(metric="euclidean").fit(hold(X), y)
    X[5, 3] = X[7, 1] = np.nan
    for call in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match=r'NaN.* columns 1, 3\..*metric="learned"'):
            call(hold(X))
    with pytest.raises(ValueError, match="columns 0, 1, 2, 3, 4 and 4 more"):
        check_features(hold(np.full((2, 9), np.nan)))


def test_many_values_within_the_limit_may_sum_beyond_it():
    check_magnitude(np.full(10**6, 9e14, np.float32))
    with pytest.raises(ValueError, match=r"2e\+15"):
        check_magnitude(np.array([0, -2e15], np.float32))


def test_tiny_values_are_refused_only_if_there_are_no_others():
    check_magnitude(np.array([1e-300, 1.0]), refuse_tiny=True)
    check_magnitude(np.zeros(3), refuse_tiny=True)
    check_magnitude(np.array([1e-300]))
    with pytest.raises(ValueError, match="scale of X"):
        check_magnitude(np.array([1e-300]), refuse_tiny=True)


@pytest.mark.parametrize("weights", [None, 1, [True, True], np.ones(4, ">f4")[::2]])
def test_weights_become_contiguous_doubles(weights):
    checked = check_sample_weight(weights, 2)
    assert_array_equal(checked, np.ones(2), strict=True)
    assert checked.flags.c_contiguous


@pytest.mark.parametrize(
    "weights", [[1], [[1], [1]], [1, -1e-9], np.ma.masked_equal([1, 9], 9)]
)
def test_faulty_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        check_sample_weight(weights, 2)


def test_balanced_factors_are_scikit_learns_and_skip_absent_classes():
    y, classes = np.array([0, 0, 0, 2]), np.arange(3)
    factors = class_factors("balanced", classes, np.bincount(y).astype(float))
    expected = compute_class_weight("balanced", classes=classes[::2], y=y)
    assert_allclose(factors, [expected[0], 1, expected[1]])


def test_class_weights_may_name_a_class_that_a_fold_lacks():
    factors = class_factors({0: 2, 1: 3, 2: 4}, np.array([0, 2]), np.ones(2))
    assert factors.tolist() == [2, 4]


def test_a_failed_call_is_undone():
    @all_or_nothing
    def fail(model):
        model.kept, model.added = 2, 3
        raise KeyboardInterrupt

    model = SimpleNamespace(kept=1)
    with pytest.raises(KeyboardInterrupt):
        fail(model)
    assert vars(model) == {"kept": 1}


def test_a_seed_and_its_generator_draw_alike():
    assert draw_seed(3) == draw_seed(np.random.RandomState(3)) != draw_seed(4)


@pytest.mark.parametrize(
    ("make", "name"),
    [(make, name) for make in (adanorm, spectral, sgd) for name in make().get_params()],
)
def test_a_faulty_parameter_is_named(make, name):
    X, y = task(make, 12)
    faults = [[1, 2], np.ones(2), object()]
    if name != "unlabeled":
        faults += ["wrong", -1.5, np.nan, np.inf]
    for fault in faults:
        model = make(**{name: fault})
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(X, y)
        with pytest.raises((ValueError, TypeError), match=name):
            model.partial_fit(X, y, [0, 1, 2])
        assert not hasattr(model, "n_features_in_")


def frame_with(column):
    return pd.DataFrame({"a": [2.0, 3.0], "b": column})


WITH_A_MISSING_CELL = {
    "Int64": frame_with(pd.array([1, None], "Int64")),
    "Float32": frame_with(pd.array([1, None], "Float32")),
    "boolean": frame_with(pd.array([True, None], "boolean")),
    "category": frame_with(pd.Categorical([1, None])),
    "objects with NA": frame_with(np.array([1, pd.NA], object)),
    "objects with None": frame_with(np.array([1, None], object)),
    "array with NA": np.array([[2, 1], [3, pd.NA]], object),
    "list with None": [[2, 1], [3, None]],
    "masked": np.ma.masked_equal([[2, 1], [3, 9]], 9),
    "polars integers": pl.DataFrame({"a": [2, 3], "b": [1, None]}),
    "polars booleans": pl.DataFrame({"a": [2.0, 3.0], "b": [True, None]}),
    "sparse": sp.csr_array([[2, 1], [3, np.nan]]),
}


@pytest.mark.parametrize("form", WITH_A_MISSING_CELL)
def test_every_kind_of_missing_cell_is_nan_or_is_refused(form):
    X = WITH_A_MISSING_CELL[form]
    before = repr(X)
    found = check_features(X, allow_nan=True)
    assert_array_equal(sp.csr_array(found).toarray(), [[2, 1], [3, np.nan]])
    assert repr(X) == before
    with pytest.raises(ValueError, match=r"NaN|masked"):
        check_features(X)


@pytest.mark.parametrize(("value", "cause"), [(np.inf, "infinity"), (1e200, "scale")])
def test_nan_hides_no_other_fault(value, cause):
    with pytest.raises(ValueError, match=cause):
        check_features([[np.nan, value]], allow_nan=True)
