import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.labeling.data import blobs, label_rounds, small_pool

X, y = blobs([700, 500, 300], spread=3.5)


@pytest.fixture(scope="module")
def started():
    pool = small_pool(X)
    label_rounds(pool, y, 2, 10)
    return pool, pool.estimator_


@pytest.fixture
def pool(started):
    return copy.copy(started[0])


def test_the_interval_covers_the_truth(started):
    first, model = started
    is_open = first.y_ == -1
    truth, results = model.score(X[is_open], y[is_open]), []
    for seed in range(300):
        pool = copy.copy(first)
        pool._learner = replace(first._learner, seed=seed)  # another draw
        vars(pool._learner)["estimator"] = model  # for the same model
        rows = pool.audit(60)
        results.append(pool.add(rows, y[rows]).accuracy())
    assert 0.89 <= np.mean([r.low <= truth <= r.high for r in results]) <= 0.97
    assert np.mean([r.estimate for r in results]) == pytest.approx(truth, abs=0.01)


def test_rows_are_scored_before_they_are_learned(pool):
    rows = pool.audit(40)
    predicted = pool.estimator_.predict(X[rows])
    pool.add(rows[:30], y[rows[:30]])
    assert (pool.estimator_.predict(X[rows]) != predicted).any()
    pool.add(rows[30:], y[rows[30:]])
    assert pool.accuracy().estimate == np.mean(predicted == y[rows])
    assert pool.accuracy().n_audited == 40


def test_corrections_count_and_skips_do_not(pool):
    rows = pool.audit(10)
    predicted = pool.estimator_.predict(X[rows])
    pool.add(rows[:9], predicted[:9]).skip(rows[9])
    pool.add(rows[:2], [(predicted[0] + 1) % 3, -1])
    assert (pool.accuracy().estimate, pool.accuracy().n_audited) == (7 / 8, 8)


def test_an_open_audit_is_repeated_and_not_suggested(pool):
    rows = pool.audit(700)
    assert_array_equal(pool.audit(700), rows)
    assert not set(rows) & {*pool.suggest(30), *pool.suspects()}
    assert len(pool.skip(rows).audit(5000)) == 1500 - 20 - 700


def test_audits_add_up_until_the_model_has_outgrown_them(pool):
    for n_more, n_audited in [(0, 25), (10, 50), (60, 25)]:
        label_rounds(pool, y, 1, n_more)
        rows = pool.audit(25)
        assert pool.add(rows, y[rows]).accuracy().n_audited == n_audited


def test_without_audited_labels_it_says_what_to_do(pool):
    for _ in range(2):
        with pytest.raises(ValueError, match=r"pool\.audit\(n\)"):
            pool.accuracy()
        pool.audit(5)
