"""Guesses as they really come."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.labeling.data import blobs, small_pool

X, y = blobs([20] * 2)
NAMES = np.array(["order status", "refund"])[y].tolist()


@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        pd.Series,
        pd.Categorical,
        pd.DataFrame,
        pl.Series,
        lambda values: pd.Series(values, index=np.arange(40)[::-1], dtype="string"),
    ],
)
@pytest.mark.parametrize("none", [None, "", "#N/A", "-1"])
def test_any_column_is_read_by_position(form, none):
    pool = small_pool(X, guesses=form([none, *NAMES[1:]]))
    assert pool.guesses_.tolist() == [None, *NAMES[1:]]


@pytest.mark.parametrize("none", [None, -1, np.nan])
def test_numbers_stay_numbers(none):
    for form in list, pd.Series:
        pool = small_pool(X, guesses=form([none, *y[1:].tolist()]))
        assert pool.classes_.dtype.kind == "i"
        assert pool.guesses_.tolist() == [None, *y[1:]]


@pytest.mark.parametrize("spelling", ["Refund", " refund\n", '"REFUND".', "**refund**"])
def test_spellings_are_one_class(spelling):
    pool = small_pool(X, guesses=[spelling, "Order_Status", *NAMES[2:]])
    assert pool.guesses_.tolist() == ["refund", "order status", *NAMES[2:]]


def test_the_labels_spelling_wins():
    pool = small_pool(X, guesses=NAMES).add(0, "REFUND")
    assert pool.classes_.tolist() == ["REFUND", "order status"]


def test_strays_are_counted_and_set_aside():
    strays = ["I'm sorry, I cannot help."] * 4 + ["It asks for money back.", "refnud"]
    with pytest.warns(UserWarning, match="set aside: 6, such as .I'm sorry"):
        pool = small_pool(X, guesses=strays + NAMES[6:])
    assert pool.guesses_.tolist() == [None] * 6 + NAMES[6:]
    assert pool.add(9, "refnud").guesses_[5] == "refnud"  # a class after all


def test_a_refusal_among_numbers_is_set_aside():
    with pytest.warns(UserWarning, match="set aside: 1"):
        pool = small_pool(X, guesses=["Unable to say", "1", *y[2:].tolist()])
    assert pool.guesses_.tolist() == [None, 1, *y[2:]]


def test_no_guess_at_all_is_a_plain_pool():
    pools = [small_pool(X, guesses=g).add(range(8), y[:8]) for g in (None, [None] * 40)]
    np.testing.assert_array_equal(*(pool.probabilities_ for pool in pools))


@pytest.mark.parametrize(
    ("guesses", "error", "message"),
    [
        (NAMES[:39], ValueError, "40 rows but 39 guesses"),
        ("refund", TypeError, "one class for each row"),
        (np.eye(2)[y], TypeError, "most probable class"),
        (np.linspace(0, 1, 40), ValueError, "whole number"),
        ([{"label": "refund"}] * 40, (TypeError, ValueError), "class|label"),
    ],
)
def test_bad_guesses_leave_the_pool_as_it_was(guesses, error, message):
    pool = small_pool(X, guesses=NAMES).add(range(4), NAMES[:4])
    before = pool.probabilities_
    with pytest.raises(error, match=message):
        pool.extend(X, guesses=guesses)
    np.testing.assert_array_equal(pool.probabilities_, before)


def test_labels_in_other_names_than_the_guesses_are_refused():
    pool = small_pool(X, guesses=NAMES)
    with pytest.raises(ValueError, match="same names"):
        pool.add(0, 1)
    assert pool.classes_.tolist() == ["order status", "refund"]


@pytest.mark.filterwarnings("error")
def test_a_mark_of_no_guess_is_a_guess_if_it_is_a_class():
    signs = 2 * y - 1
    assert small_pool(X, guesses=signs).classes_.tolist() == [1]
    pool = small_pool(X, [*signs[:6], *[None] * 34], guesses=signs)
    assert pool.guesses_.tolist() == signs.tolist()
    pool = small_pool(X, guesses=["unsure"] * 4 + NAMES[4:], unlabeled="unsure")
    assert pool.guesses_.tolist() == [None] * 4 + NAMES[4:]


def test_classes_that_look_like_a_refusal_or_like_each_other_stay_apart():
    stages = np.array(["I", "II"])[y].tolist()
    assert small_pool(X, guesses=stages).guesses_.tolist() == stages
    for pair in ["A", "A*"], ["a", "A"]:
        grades = np.array(pair)[y].tolist()
        pool = small_pool(X, guesses=grades).add(range(8), grades[:8])
        assert pool.guesses_.tolist() == grades


def test_a_guess_means_the_same_before_and_after_a_rename():
    pool = small_pool(X, guesses=y).rename({0: 1, 1: 2}).extend(X, guesses=y)
    assert pool.guesses_.tolist() == [*(y + 1)] * 2


def test_guesses_may_come_in_the_names_of_a_rename():
    pool = small_pool(X, class_prior=[0.75, 0.25]).add(range(8), y[:8])
    pool.rename({0: "order status", 1: "refund"}).extend(X, guesses=NAMES)
    assert pool.guesses_[40:].tolist() == NAMES
    assert pool.estimator_.class_prior == {"order status": 0.75, "refund": 0.25}


@pytest.mark.parametrize("guesses", [None, y])
def test_listed_shares_follow_a_rename_whichever_class_came_first(guesses):
    pool = small_pool(X, guesses=guesses, class_prior=[0.75, 0.25]).add(y.argmax(), 1)
    if guesses is None:
        pool.add(y.argmin(), 0)
    assert pool.rename({1: -5}).estimator_.class_prior == {0: 0.75, -5: 0.25}
