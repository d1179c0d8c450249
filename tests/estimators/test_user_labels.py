"""Labels and weights as users hold them."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from skadanorm.model_selection import SemiSupervisedSplit
from tests.learners import (
    adanorm,
    assert_same_scores,
    blobs,
    both_solvers,
    every_learner,
    snapshot,
    stream,
    task,
)

WORDS, NUMBERS, FLAGS = ["cat", "dog"], [3, 2**53 + 1], [False, True]


def pandas_of(dtype):
    return lambda values: pd.Series(values, np.arange(len(values))[::-1], dtype)


def polars_of(dtype):
    return lambda values: pl.Series(values, dtype=dtype)


# Each can hold a missing value.
COLUMNS = {
    "list-words": (WORDS, list),
    "list-numbers": (NUMBERS, list),
    "tuple-flags": (FLAGS, tuple),
    "objects": (NUMBERS, lambda values: np.array(values, object)),
    "numpy-strings": (
        WORDS,
        lambda values: np.array(values, np.dtypes.StringDType(na_object=None)),
    ),
    "pandas-Int64": (NUMBERS, pandas_of("Int64")),
    "pandas-boolean": (FLAGS, pandas_of("boolean")),
    "pandas-string": (WORDS, pandas_of("string")),
    "pandas-object": (WORDS, pandas_of(object)),
    "pandas-category-words": (WORDS, pandas_of("category")),
    "pandas-category-numbers": ([3, 7], pandas_of("category")),
    "pandas-category-flags": (FLAGS, pandas_of("category")),
    "pandas-array": (NUMBERS, lambda values: pd.array(values, "UInt64")),
    "pandas-frame": (NUMBERS, lambda values: pandas_of("Int64")(values).to_frame()),
    "polars-Int64": (NUMBERS, polars_of(pl.Int64)),
    "polars-Boolean": (FLAGS, polars_of(pl.Boolean)),
    "polars-String": (WORDS, polars_of(pl.String)),
    "polars-Categorical": (WORDS, polars_of(pl.Categorical)),
    "polars-Enum": (WORDS, polars_of(pl.Enum(["unused", *WORDS[::-1]]))),
    "polars-frame": (NUMBERS, lambda values: pl.DataFrame({"label": values})),
}


@every_learner
@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_labels_keep_their_kind(make, name):
    if name == "numpy-strings" and not hasattr(np.dtypes, "StringDType"):
        pytest.skip("needs NumPy 2")
    classes, hold = COLUMNS[name]
    X, codes = task(make, n_classes=2)
    y = hold([None if code < 0 else classes[code] for code in codes])
    truth = [classes[code] for code in blobs(n_classes=2)[1]]
    for model in (make().fit(X, y), make().partial_fit(X, y, hold(classes))):
        for found in (model.classes_.tolist(), model.predict(X[:2]).tolist()):
            assert found == classes
            assert type(found[0]) is type(classes[0])
        assert model.score(X, y) > 0.95
        assert model.score(X, hold(truth)) > 0.95


@both_solvers
@pytest.mark.parametrize(
    "hold", [list, np.array, lambda y: np.array(y, object), pd.Series]
)
def test_minus_one_among_words_marks_unlabeled_rows(make, hold):
    X, codes = task(make, n_classes=2)
    y = hold([-1 if code < 0 else WORDS[code] for code in codes])
    model = make().fit(X, y)
    assert model.classes_.tolist() == WORDS
    assert_same_scores(model, make().fit(X, codes), X, atol=0)
    assert model.score(X, y) == 1
    assert make().partial_fit(X, y, hold([*WORDS, -1])).classes_.tolist() == WORDS


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("classes", [WORDS, [0, 1], FLAGS, [-1, 1]])
@every_learner
@pytest.mark.filterwarnings("error")
def test_empty_cells_of_a_csv_file(make, read, classes):
    X, codes = blobs(n_classes=2)
    cells = [classes[code] if row < 20 else "" for row, code in enumerate(codes)]
    text = "id,label\n" + "".join(f"0,{cell}\n" for cell in cells)
    y = read(io.StringIO(text))["label"]
    if make is adanorm:
        with pytest.raises(ValueError, match=r"40 missing.*LabeledOnlyClassifier"):
            make().fit(X, y)
        return
    for model in (make().fit(X, y), make().partial_fit(X, y, classes)):
        assert model.predict(X).tolist() == [classes[code] for code in codes]


@both_solvers
@pytest.mark.parametrize("classes", [WORDS, ["1", "2"]])
def test_a_chunk_of_a_csv_file_may_have_no_label(make, classes):
    # pandas reads the label column of such a chunk as floats.
    X, codes = blobs(n_classes=2)
    model = make().partial_fit(X[:30], pd.Series([np.nan] * 30), classes)
    with pytest.raises(NotFittedError, match="no labeled row"):
        model.predict(X)
    assert "C_" not in vars(model) and not hasattr(model, "C_")
    y = np.array(classes)[codes]
    assert model.partial_fit(X[30:], y[30:]).score(X, y) == 1


@both_solvers
def test_minus_one_and_plus_one_are_two_classes(make):
    X, codes = blobs(n_classes=2)
    with pytest.warns(UserWarning, match="unlabeled=-1") as caught:
        model = make().fit(X, 2 * codes - 1)
        make().partial_fit(X, 2 * codes - 1, [-1, 1])
    assert len(caught) == 2
    assert_array_equal(model.predict(X), 2 * codes - 1)
    assert model.score(X, np.ones(60)) == 0.5


@both_solvers
@pytest.mark.parametrize("marker", [-1, None])
def test_a_stream_after_a_fully_labeled_fit_takes_any_marker(make, marker):
    X, y = blobs()
    model = make().fit(X, y).partial_fit(X + 0.1, [marker] * 60)
    assert model.score(X, y) == 1


@both_solvers
def test_a_marker_of_the_users_choice(make):
    X, codes = task(make)
    y = np.array(["a", "b", "c", "?"])[codes]
    model = make(unlabeled="?").fit(X, y)
    assert_same_scores(model, make().fit(X, codes), X, atol=0)
    assert model.score(X, y) == 1


@both_solvers
@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([-1] * 60, "no labeled row"),
        ([None] * 60, "no labeled row"),
        ([0] * 30 + [-1] * 30, "only one class: 0"),
        ([0, 2, -1, None] * 15, "ambiguous"),
    ],
)
def test_fit_says_what_the_labels_lack(make, y, cause):
    with pytest.raises(ValueError, match=cause):
        make().fit(blobs()[0], y)


@both_solvers
def test_cross_validation_skips_unlabeled_rows(make):
    X, y = blobs(150)
    y[np.arange(150) // 3 % 5 > 0] = -1
    assert cross_val_score(make(), X, y, cv=2).min() > 0.9
    split = SemiSupervisedSplit(2)
    assert cross_val_score(make(), X, y, cv=split, scoring="f1_macro").min() > 0.9


@every_learner
def test_a_faulty_batch_is_refused_and_changes_nothing(make):
    X, y = task(make)
    model = stream(make(), X, y)
    before = snapshot(model)
    for arguments, cause in [
        ((X, np.where(y == 2, 7, y)), r"not among the classes \[0, 1, 2\]: \[7\]"),
        ((X[:1], ["cat"]), "not among the classes"),
        ((X[:1], [0.5]), "not among the classes"),
        ((X[:, :3], y), "3 features"),
        ((X, y, [0, 1]), "not the same"),
        ((X, np.column_stack([y, y])), "1d array"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)
        assert snapshot(model) == before


@every_learner
@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, None, pd.NA, "heavy"])
def test_a_faulty_weight_is_refused(make, bad):
    X, y = task(make)
    weights = [bad] + [1.0] * 59
    model = make().fit(X, y)
    for method in (model.fit, model.partial_fit, model.score):
        with pytest.raises(ValueError, match="sample_weight"):
            method(X, y, sample_weight=weights)


@every_learner
@pytest.mark.parametrize("hold", [list, pandas_of("Int64"), polars_of(pl.UInt8)])
def test_weights_in_any_container(make, hold):
    X, y = task(make)
    weights = np.arange(60) % 4
    model = make().fit(X, y, hold(weights.tolist()))
    assert_same_scores(model, make().fit(X, y, weights), X, atol=0)
    wrong = np.roll(y, 1)
    wrong[:30] = y[:30]
    hits = (model.predict(X) == wrong)[wrong >= 0]
    expected = np.average(hits, weights=weights[wrong >= 0])
    assert_allclose(model.score(X, wrong, hold(weights.tolist())), expected)


@every_learner
def test_a_batch_without_weight_changes_nothing(make):
    X, y = task(make)
    model = stream(make(), X, y)
    before = snapshot(model)
    assert snapshot(model.partial_fit(X, y, sample_weight=np.zeros(60))) == before
    with pytest.raises(ValueError, match="weight of zero"):
        model.fit(X, y, sample_weight=0)
    late = make().partial_fit(X + 9, y, np.unique(y), np.zeros(60))
    assert_same_scores(stream(late, X, y), model, X, atol=0)


@every_learner
def test_balanced_class_weights_follow_a_stream(make):
    rng = np.random.default_rng(0)
    y = (rng.random(600) < 0.1).astype(int)
    X = rng.normal(size=(600, 2)) + 0.8 * y[:, np.newaxis]
    plain, balanced = (
        stream(make(class_weight=weighting), X, y, 100).predict(X)[y == 1].mean()
        for weighting in (None, "balanced")
    )
    assert plain < 0.35 and balanced > 0.55


@every_learner
def test_class_weights_go_by_the_users_labels(make):
    X, codes = blobs(n_classes=2)
    X = X + np.random.default_rng(0).normal(0, 3, X.shape)
    with warnings.catch_warnings(action="error"):
        named = make(class_weight={"dog": 9}).fit(X, np.array(WORDS)[codes])
    assert_same_scores(named, make(class_weight={1: 9}).fit(X, codes), X, atol=0)
    assert (named.predict(X) == "dog").sum() > make().fit(X, codes).predict(X).sum()
    with pytest.raises(ValueError, match="class_weight names"):
        make(class_weight={"dog": 9}).fit(X, codes)
