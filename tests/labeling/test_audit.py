"""Which rows an audit draws, and which model it is about."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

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


def audited(pool, n):
    rows = pool.audit(n)
    pool.add(rows, y[rows])
    return rows


def test_rows_are_scored_before_they_are_learned(pool):
    rows = pool.audit(40)
    predicted = pool.estimator_.predict(X[rows])
    pool.add(rows[:30], y[rows[:30]])
    assert (pool.estimator_.predict(X[rows]) != predicted).any()
    pool.add(rows[30:], y[rows[30:]])
    exact = binomtest((predicted == y[rows]).sum(), 40)
    assert list(pool.accuracy().values()) == pytest.approx(
        [exact.statistic, *exact.proportion_ci(0.9), 40]
    )
    assert pool.report().accuracy | {"n_audited": 40} == pool.accuracy()
    assert_array_equal(pool.report().estimator.predict(X[rows]), predicted)


def test_nothing_that_a_user_trains_changes_the_audit(pool):
    pool.add(0, y[0])  # for a model that no other test shares
    model = pool.estimator_
    audited(pool, 40)
    before = pool.accuracy()
    for each in model, pool.report().estimator:
        each.set_params(class_prior="labels").fit(X[:30], (y[:30] + 1) % 3)
    assert pool.accuracy() == before


def test_corrections_count_and_skips_widen(pool):
    rows = pool.audit(12)
    predicted = pool.estimator_.predict(X[rows])
    pool.add(rows[:9], predicted[:9]).skip(rows[9])
    accuracy = pool.add(rows[:2], [(predicted[0] + 1) % 3, -1]).accuracy()
    assert (accuracy.estimate, accuracy.n_audited) == (7 / 8, 8)
    assert accuracy.low == pytest.approx(binomtest(7, 10).proportion_ci(0.9).low)
    assert accuracy.high == pytest.approx(binomtest(9, 10).proportion_ci(0.9).high)
    assert pool.report().n_skipped == 2


def test_an_open_audit_is_repeated_and_not_suggested(pool):
    rows = pool.audit(700)
    assert_array_equal(pool.audit(700), rows)
    assert not set(rows) & {*pool.suggest(30), *pool.suggest(30, find=0)}
    pool.add(rows[:100], y[rows[:100]])
    assert_array_equal(pool.audit(600), rows[100:])
    assert len(pool.skip(rows).audit(5000)) == 1500 - 20 - 700
    assert pool.report().n_labels == 20


def test_draws_add_up_until_the_user_trains_again_or_asks(pool):
    for n_chosen, new, n_labels in [
        (0, None, 20),
        (0, None, 20),
        (9, None, 20),
        (1, False, 20),
        (0, None, 78),
        (0, True, 90),
    ]:
        label_rounds(pool, y, 1, n_chosen)
        rows = pool.audit(12, new=new)
        assert pool.add(rows, y[rows]).report().n_labels == n_labels
    assert pool.report().n_audited == 12


def test_a_new_audit_does_not_inherit_rows_that_suggestions_avoided(pool):
    rows = pool.audit(30)
    pool.add(rows[:10], y[rows[:10]])
    before = pool.accuracy()
    label_rounds(pool, y, 1, 10)
    dropped = np.setdiff1d(rows[10:], pool.audit(20))
    assert len(dropped) > 15
    assert pool.add(dropped, y[dropped]).accuracy() == before


@pytest.mark.parametrize("names", [[9, 1, 2], [1, 0, 2], [2, 1, 2]])
def test_an_audit_survives_a_rename(pool, names):
    names, probabilities = np.array(names), pool.estimator_.predict_proba(X)
    rows = audited(pool, 15)
    pool.rename(dict(enumerate(names)))
    report = pickle.loads(pickle.dumps(pool)).report()
    classes = np.unique(names)
    merged = probabilities @ (names[:, np.newaxis] == classes)
    assert list(report.classes) == list(report.estimator.classes_) == list(classes)
    assert_allclose(report.estimator.predict_proba(X), merged)
    assert report.accuracy.estimate == report.estimator.score(X[rows], names[y[rows]])
    more = pool.audit(5)
    assert pool.add(more, names[y[more]]).accuracy().n_audited == 20


def test_new_rows_are_not_covered_until_the_next_audit(pool):
    audited(pool, 15)
    before, count = pool.accuracy(), pool.report().classes[0].count
    assert "does not cover" not in str(pool.report())
    report = pool.extend(X[:100]).report()
    with pytest.warns(UserWarning, match="only the first 1500 rows"):
        assert pool.accuracy() == before
    assert report.n_uncovered == 100
    assert "does not cover" in str(report)
    assert report.classes[0].count.high == count.high + 100
    rows = pool.audit(5)
    report = pool.add(rows, y[rows % 1500]).report()
    assert (report.n_audited, report.n_uncovered) == (5, 0)


@pytest.mark.parametrize("method", ["accuracy", "report"])
def test_without_audited_labels_it_says_what_to_do(pool, method):
    for _ in range(2):
        with pytest.raises(ValueError, match=r"pool\.audit\(n\)"):
            getattr(pool, method)()
        pool.audit(5)
