"""Reading labels, choosing the marker of unlabeled rows, and encoding."""

import numpy as np
import pandas as pd
import pytest

from skadanorm._data.labels import (
    choose_marker,
    declared_classes,
    encode,
    find_classes,
    grown_classes,
    marker_given_classes,
    read_labels,
)
from tests.learners import spectral, task

pytestmark = pytest.mark.filterwarnings("error")


def decode(y, unlabeled="auto"):
    labels = read_labels(y)
    marker = choose_marker(labels, unlabeled)
    classes = find_classes(labels, marker)
    return classes.tolist(), encode(labels, classes, marker).tolist()


@pytest.mark.parametrize(
    ("y", "unlabeled", "classes"),
    [
        ([5, -1, 2], "auto", [2, 5]),
        ([5.0, -1.0, 2.0], "auto", [2.0, 5.0]),
        ([5, np.nan, 2], "auto", [2, 5]),
        ([5, pd.NA, 2], "auto", [2, 5]),
        ([1, None, -1], "auto", [-1, 1]),
        ([True, None, False], "auto", [False, True]),
        (["b", np.nan, "a"], "auto", ["a", "b"]),
        (["b", pd.NaT, "a"], "auto", ["a", "b"]),
        (["b", "-1", "a"], "auto", ["a", "b"]),
        (["b", -1.0, "a"], "auto", ["a", "b"]),
        (np.array([b"b", b"-1", b"a"]), "auto", [b"a", b"b"]),
        (np.array([5, "-1", 2], object), "auto", [2, 5]),
        (np.ma.masked_equal([5, 9, 2], 9), "auto", [2, 5]),
        ([5, None, -1], None, [-1, 5]),
        ([5, None, -1], np.nan, [-1, 5]),
        ([5, None, -1], pd.NA, [-1, 5]),
        ([5, 0, -1], np.int8(0), [-1, 5]),
        (np.array([5, 255, 2], np.uint8), 255, [2, 5]),
        (["b", "", "-1"], "", ["-1", "b"]),
    ],
)
def test_the_middle_row_is_unlabeled(y, unlabeled, classes):
    found, codes = decode(y, unlabeled)
    assert (found, codes) == (classes, [1, -1, 0])
    assert type(found[0]) is type(classes[0])


@pytest.mark.parametrize(
    "y",
    [
        np.array([254, 0], np.uint8),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array(["2020-01-02", "2020-01-01"], "M8[D]"),
        [True, False],
        ["nano", "Nan"],
        range(1, -1, -1),
    ],
)
def test_labels_that_only_resemble_a_marker(y):
    assert decode(y)[1] == [1, 0]


@pytest.mark.parametrize(
    ("y", "unlabeled", "cause"),
    [
        (None, "auto", "y to be passed"),
        ([0.5, 1.0], "auto", "continuous"),
        ([np.inf, 1.0], "auto", "infinity"),
        ([1j, 2j], "auto", "Complex"),
        (np.array(["a", 2], object), "auto", "all strings or all numbers"),
        (pd.Series([[0, 1], [1]]), "auto", "lists or arrays"),
        (pd.Series([np.ones(2), np.ones(2)]), "auto", "lists or arrays"),
        ([[0, 1], [1, 0]], "auto", "1d array"),
        ([0, 2, -1, None], "auto", "ambiguous"),
        ([0, 2, None], -1, "marked by -1"),
        ([0, 2], [-1], "one label"),
    ],
)
def test_faulty_labels_are_refused(y, unlabeled, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        decode(y, unlabeled)


def test_minus_one_and_one_warn_unless_the_marker_is_given():
    with pytest.warns(UserWarning, match="unlabeled=-1"):
        assert decode([1, -1]) == ([-1, 1], [1, 0])
    assert decode([1, -1], None) == ([-1, 1], [1, 0])
    assert decode([1, -1], -1) == ([1], [0, -1])


def test_fitted_classes_tell_whether_minus_one_is_a_marker():
    assert marker_given_classes("auto", np.array([-1, 1])) is None
    assert marker_given_classes("auto", np.array([0, 1])) == "auto"
    assert marker_given_classes(9, np.array([-1, 1])) == 9


@pytest.mark.parametrize("y", [[3], [-5], [1.5], ["1"]])
def test_a_label_outside_the_classes_is_named(y):
    with pytest.raises(ValueError, match=rf"not among the classes.*{y[0]}"):
        encode(read_labels(y), np.array([1, 2]), "auto")


@pytest.mark.parametrize(
    "classes", [[2, 0], (0, 2, -1), {0, 2}, {0: "a", 2: "b"}.keys(), [0, None, 2, 2]]
)
def test_a_stream_declares_its_classes_in_any_collection(classes):
    found, marker = declared_classes(classes, "auto", read_labels([0]))
    assert found.tolist() == [0, 2]
    assert grown_classes(classes, found, marker) is found
    with pytest.raises(ValueError, match="not the same"):
        grown_classes([0, 1], found, marker)


@pytest.mark.parametrize("classes", [None, [0], [0, -1], []])
def test_a_stream_needs_two_classes(classes):
    with pytest.raises(ValueError, match="classes must"):
        declared_classes(classes, "auto", read_labels([0]))


@pytest.mark.parametrize("unlabeled", ["auto", -1])
@pytest.mark.parametrize(
    ("dtype", "label"), [("uint8", 255), ("uint16", 65535), ("U1", "-"), ("S1", "-")]
)
def test_a_marker_lost_in_a_cast_is_named(dtype, label, unlabeled):
    y = np.array([0, -1, 2]).astype(dtype)
    with pytest.warns(UserWarning, match=f"-1 becomes.*unlabeled={label!r}") as caught:
        classes = decode(y, unlabeled)[0]
    assert len(caught) == 1
    assert len(classes) == 3
    marker_given_classes(unlabeled, np.array(classes, dtype))  # scoring is silent
    assert decode(y, label)[1] == [0, -1, 1]
    assert len(decode(y, None)[0]) == 3


@pytest.mark.parametrize(
    "y",
    [np.arange(256, dtype="uint8"), np.array([0, 255]), ["+", "-"], ["-", "noun"]],
)
def test_true_classes_are_not_taken_for_a_lost_marker(y):
    assert len(decode(y)[0]) == len(y)


def test_a_lost_marker_is_named_in_fits_and_streams():
    X, y = task(spectral)
    y = y.astype(np.uint8)
    with pytest.warns(UserWarning, match="cast to uint8"):
        spectral().fit(X, y)
    with pytest.warns(UserWarning, match="cast to uint8"):
        spectral().partial_fit(X, y, np.unique(y))
    with pytest.raises(ValueError, match="cast to uint8"):
        spectral().partial_fit(X, y, [0, 1, 2])


@pytest.mark.parametrize(
    ("known", "classes", "grown"),
    [
        ([2, 5], None, [2, 5]),
        ([2, 5], [5.0, -1, 2.0], [2, 5]),
        ([2, 5], {7, 5, 0, 2, -1}, [0, 2, 5, 7]),
        (["b", "d"], ["d", "albatross", "b", None], ["albatross", "b", "d"]),
    ],
)
def test_a_stream_can_gain_classes(known, classes, grown):
    found = grown_classes(classes, np.array(known), "auto").tolist()
    assert found == grown
    assert type(found[0]) is type(grown[0])


@pytest.mark.parametrize("classes", [[2], [2, 6, 7], ["2", "5", "7"], []])
def test_a_stream_cannot_lose_a_class(classes):
    with pytest.raises(ValueError, match="gain classes, but not lose"):
        grown_classes(classes, np.array([2, 5]), "auto")


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_small_integers_are_coded_as_by_sorting(dtype):
    y = np.random.default_rng(0).choice([0, 3, 4, 127], 200).astype(dtype)
    classes, codes = np.unique(y, return_inverse=True)
    found = find_classes(read_labels(y), None)
    assert (found.tolist(), found.dtype) == (classes.tolist(), dtype)
    assert encode(read_labels(y), classes, None).tolist() == codes.tolist()
    with pytest.raises(ValueError, match=r"not among the classes.*\[3, 127\]"):
        encode(read_labels(y), np.array([0, 4]), None)
