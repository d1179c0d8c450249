import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skadanorm import BudgetedS3VMClassifier
from tests.labeling.data import blobs, small_pool

X, y = blobs([10, 10, 10])
FIRSTS = [int(np.argmax(y == code)) for code in range(3)]


@pytest.mark.parametrize(
    ("names", "unlabeled"),
    [
        ([1, 0, 2], "auto"),
        ([1.0, 5.0, 3.0], "auto"),
        (["m", "zebra crossing", "a"], "auto"),
        ([True, False], "auto"),
        (np.array([200, 3, 7], np.uint8), "auto"),
        ([-1, 0, 1], None),
        (["b", "a"], "?"),
        ([-1, 1], 0),
    ],
)
def test_classes_come_one_at_a_time(names, unlabeled):
    pool = small_pool(X, unlabeled=unlabeled)
    assert len(small_pool(X, pool.y_, unlabeled=unlabeled).suspects()) == 0
    for count, (row, name) in enumerate(zip(FIRSTS, names, strict=False), 1):
        pool.add([row], [name])
        if count == 1:
            assert small_pool(X, pool.y_, unlabeled=unlabeled).suspects() == [row]
            continue
        refit = BudgetedS3VMClassifier(unlabeled=unlabeled).fit(X, pool.y_)
        for model in (pool.estimator_, refit):
            assert_array_equal(model.classes_, sorted(names[:count]))
            assert_array_equal(model.predict(X[FIRSTS[:count]]), names[:count])
    assert pool.estimator_.classes_.dtype == np.asarray(names).dtype


@pytest.mark.parametrize("marker", [-1, None, np.nan, pd.NA])
@pytest.mark.parametrize("names", [[0, 1, 2], ["a", "b", "c"]])
def test_the_marker_takes_a_label_back(marker, names):
    pool = small_pool(X).add(FIRSTS, names).add(FIRSTS[1], marker)
    assert pool.estimator_.classes_.tolist() == names[::2]
    assert FIRSTS[1] in pool.suggest(30)


def test_a_correction_replaces_the_label():
    pool = small_pool(X).add(FIRSTS, ["a", "b", "typo"])
    assert "typo" in pool.estimator_.classes_
    pool.add([FIRSTS[2]] * 2, ["c", "c"])
    assert pool.estimator_.classes_.tolist() == ["a", "b", "c"]


def test_minus_one_and_one_are_two_classes_as_in_fit():
    with pytest.warns(UserWarning, match="read as two classes"):
        pool = small_pool(X).add(FIRSTS[:2], [-1, 1])
    pool.add(FIRSTS[2], -1)
    assert_array_equal(pool.y_[FIRSTS], [-1, 1, -1])
    assert_array_equal(pool.estimator_.predict(X[FIRSTS]), [-1, 1, -1])
    assert np.isnan(pool.y_).sum() == 27


def test_minus_one_alone_is_never_lost_silently():
    with pytest.warns(UserWarning, match="unlabeled=None"):
        small_pool(X).add([0], [-1])
    with warnings.catch_warnings(action="error"):
        assert small_pool(X).add([0, 1], [1, 1]).add([0], [-1]).suspects() == [1]


def test_a_blank_label_warns_when_it_becomes_a_class():
    with pytest.warns(UserWarning, match="label 'None'"):
        pool = small_pool(X).add([0, 1], ["a", "None"])
    with warnings.catch_warnings(action="error"):
        pool.add(2, "None")


def test_missing_values_stay_the_marker():
    given = pd.Series(["a", None, "b"] + [None] * 27, index=range(100, 130))
    assert small_pool(X, given).add(5, "c").y_[:6].tolist() == [
        *("a", None, "b"),
        *(None, None, "c"),
    ]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([3, 30], ["a", "b"], "Row 30 is out of range"),
        ([-1], ["a"], "Row -1 is out of range"),
        ([3.0], ["a"], "integer positions"),
        ([True, False], ["a", "b"], "flatnonzero"),
        ([[3, 4]], ["a", "b"], "shape"),
        ([3, 4], ["a"], "2 rows and 1 labels"),
        ([3, 4], [0, 1], "all strings or all numbers"),
        ([3, 4], np.array(["a", 1], object), "all strings or all numbers"),
        ([3, 4], ["a", 1], "all strings or all numbers"),
        ([3, 4, 3], ["a", "b", "c"], "Row 3 is given two labels: 'a' and 'c'"),
        ([3, 3], ["a", None], "two labels: 'a' and unlabeled"),
        ([3], [0.5], "continuous"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(rows, labels, message):
    pool = small_pool(X).add([0, 1], ["a", "b"])
    before = pickle.dumps(pool)
    with pytest.raises((TypeError, ValueError), match=message):
        pool.add(rows, labels)
    assert pickle.dumps(pool) == before


def test_a_bad_skip_skips_nothing():
    pool = small_pool(X)
    with pytest.raises(ValueError, match="out of range"):
        pool.skip([3, 99])
    assert len(pool.add([], []).skip([]).suggest(99)) == 30


def test_the_callers_arrays_are_not_kept():
    given = y.copy()
    pool = small_pool(X, given)
    given[:] = 0
    pool.y_[:] = 0
    assert_array_equal(pool.y_, y)
