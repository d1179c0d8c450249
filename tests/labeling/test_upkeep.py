import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from tests.labeling.data import blobs, label_rounds, small_pool

X, codes = blobs([40, 40, 40])
y = np.array(["a", "b", "c"])[codes]


@pytest.fixture
def pool():
    return small_pool(X).add(np.arange(30), y[:30])


def test_one_label_serves_many_rows(pool):
    assert pool.add([40, 41], "new").y_[40:43].tolist() == ["new", "new", -1]
    assert pool.add([40, 41], None).add([], "new").y_[40:42].tolist() == [-1, -1]


def test_skips_are_listed_and_undone(pool):
    assert pool.skip([50, 40, 60]).add(60, "a").skipped_.tolist() == [40, 50]
    assert pool.unskip([40, 70]).skipped_.tolist() == [50]
    assert {40, 50} & set(pool.suggest(120)) == {40}


def test_a_confirmed_label_is_the_last_suspect_until_it_changes(pool):
    wrong, other = sorted({"a", "b", "c"} - {y[0]})
    assert pool.add(0, wrong).suspects()[0] == np.nanargmax(pool.suspicion_) == 0
    assert_array_equal(np.isnan(pool.suspicion_), np.arange(120) >= 30)
    assert pool.confirm(0).add(0, wrong).rename({"a": "a"}).suspects()[-1] == 0
    assert pool.suspicion_[0] == 0
    assert pool.add(0, other).suspects()[0] == 0


@pytest.mark.parametrize(
    "mapping",
    [{"a": "zebra"}, {"a": "b", "b": "a"}, {"a": "c"}, {"a": 2, "b": 1, "c": 0}, {}],
)
def test_renaming(pool, mapping):
    expected = [mapping.get(label, label) for label in y]
    assert pool.rename(mapping).y_[:30].tolist() == expected[:30]
    assert pool.estimator_.predict(X).tolist() == expected


@pytest.mark.parametrize("prior", [[0.2, 0.3, 0.5], {"a": 0.2, "b": 0.3, "c": 0.5}])
def test_shares_and_weights_follow_a_rename(prior):
    pool = small_pool(X, class_prior=prior, class_weight={"a": 3})
    model = pool.add(np.arange(30), y[:30]).rename({"a": "z", "c": "z"}).estimator_
    assert model.class_prior == pytest.approx({"b": 0.3, "z": 0.7})
    assert model.class_weight == {"b": 1, "z": 2}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame])
def test_suggestions_reach_a_class_of_new_rows(form):
    old, new = np.flatnonzero(codes < 2), np.flatnonzero(codes == 2)
    truth = y[np.append(old, new)]
    pool = small_pool(form(X[old])).add(np.arange(20), truth[:20]).skip(20)
    before = pool.y_
    assert_array_equal(pool.extend(form(X[new])).y_[:80], before)
    assert pool.skipped_.tolist() == [20]
    label_rounds(pool, truth, 1, 6)
    assert pool.estimator_.score(form(X), y) > 0.95


def test_new_rows_bring_their_labels(pool):
    pool.extend(X[:3], ["d", None, "a"]).extend(X[:0])
    assert pool.y_[119:].tolist() == [-1, "d", -1, "a"]


@pytest.mark.parametrize("n_classes", [1, 3])
def test_find_suggests_rows_of_that_class(n_classes):
    rows = [np.argmax(y == label) for label in "bac"[:n_classes]]
    found = small_pool(X).add(rows, y[rows]).suggest(10, find="b")
    assert y[found].tolist() == ["b"] * 10
    assert rows[0] not in found


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pool: pool.suggest(3, find="d"), r"label 'd'.*\['a', 'b', 'c'\]"),
        (lambda pool: pool.suggest(3, find=["a"]), "No row has the label"),
        (lambda pool: pool.confirm([0, 50]), "Row 50 has no label"),
        (lambda pool: pool.unskip(500), "out of range"),
        (lambda pool: pool.rename(["a", "b"]), "takes a dict"),
        (lambda pool: pool.rename({"a": "x", "d": "y"}), "No row has the label 'd'"),
        (lambda pool: pool.rename({"a": 1}), "all strings or all numbers"),
        (lambda pool: pool.rename({"a": None}), "marks unlabeled rows"),
        (lambda pool: pool.rename({"a": -1}), "marks unlabeled rows"),
        (lambda pool: pool.rename({"a": ["x", "y"]}), "one label"),
        (lambda pool: pool.rename({"a": 0.5, "b": 1, "c": 2}), "continuous"),
        (lambda pool: pool.extend(X[:, :3]), "3 features"),
        (lambda pool: pool.extend(X[:2] * np.nan), "NaN"),
        (lambda pool: pool.extend(X[:2], ["a"]), "2 rows and 1 labels"),
        (lambda pool: pool.extend(X[:2], [0, 1]), "all strings or all numbers"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(pool, call, message):
    before = pickle.dumps(pool)
    with pytest.raises((TypeError, ValueError), match=message):
        call(pool)
    assert pickle.dumps(pool) == before


def test_a_search_says_nothing_of_new_rows(pool):
    rows = pool.suggest(70, find="a")
    assert pool.add(rows, y[rows]).remaining("a").high < 5
    assert pool.extend(X[:10]).remaining("a").high == 30
