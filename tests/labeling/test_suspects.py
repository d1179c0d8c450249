import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skadanorm.labeling._model import conditioned
from tests.labeling.data import blobs, small_pool

X, y = blobs([150, 150, 150], spread=1.5)
ROWS, WRONG = np.arange(0, 450, 5), [10, 100, 200, 205, 400]
NOISY = np.where(np.isin(ROWS, WRONG), (y[ROWS] + 1) % 3, y[ROWS])


@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_wrong_labels_come_first_and_do_not_mislead(metric):
    pool = small_pool(X, metric=metric).add(ROWS, NOISY)
    suspects = pool.suspects()
    assert sorted(suspects[:5]) == WRONG
    assert_array_equal(np.sort(suspects), ROWS)
    assert_array_equal(pool.estimator_.predict(X[WRONG]), y[WRONG])
    assert pool.estimator_.predict_proba(X[WRONG]).max(axis=1).min() > 0.9
    assert_array_equal(pool.y_[ROWS], NOISY)


def test_many_labels_are_judged_in_groups(monkeypatch):
    monkeypatch.setattr(conditioned, "MOST_NODES", 30)
    pool = small_pool(X).add(ROWS, NOISY).add(1, 7)
    assert set(pool.suspects()[:6]) == {1, *WRONG}


def test_a_misspelt_class_is_suspected_but_learned():
    pool = small_pool(X).add(ROWS, y[ROWS]).add(1, 7)
    assert pool.suspects()[0] == 1
    chances = pool.estimator_.predict_proba(X)[:, -1]
    chances -= chances.min()  # the share of random labels, which every row has
    assert chances[1] > 2 * np.median(chances)


def test_fewer_than_two_classes_cast_no_doubt():
    pool = small_pool(X)
    assert len(pool.suspects()) == 0
    assert_array_equal(pool.add([7, 3], ["a", "a"]).suspects(), [3, 7])
