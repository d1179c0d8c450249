"""The bound on the rows of a class that are left, and the evidence for it."""

import copy

import numpy as np
import pytest
from scipy.stats import hypergeom

from tests.labeling.data import scripted_pool


def haystack(n_rows, n_rare, skill, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) < n_rare).astype(int)
    scores = skill * y + rng.normal(size=n_rows)
    return scripted_pool(np.column_stack([-scores, scores]), y, seed), y


def search(pool, y, n):
    rows = pool.suggest(n, find=1)
    return pool.add(rows, y[rows]).remaining(1)


def audit(pool, y, n):
    rows = pool.audit(n)
    return pool.add(rows, y[rows]).remaining(1)


def is_trivial(pool, label=1):
    y = pool.y_
    return pool.remaining(label).high == np.sum((y == -1) | (y != y))


@pytest.mark.parametrize(
    ("n_rows", "n_rare", "skill", "steps"),
    [
        pytest.param(1000, 30, 0, [search] * 3, id="useless model"),
        pytest.param(60, 8, 0, [search] * 3, id="small pool"),
        pytest.param(1000, 30, 0, [search, audit, search], id="with an audit"),
        pytest.param(1000, 200, -3, [audit] * 2, id="misleading model, audits alone"),
    ],
)
def test_the_bound_holds_nine_times_in_ten(n_rows, n_rare, skill, steps):
    hits = []
    for seed in range(80):
        pool, y = haystack(n_rows, n_rare, skill, seed)
        results = [step(pool, y, n_rows // 4) for step in steps]
        hits += [n_rare - left.found <= left.high for left in results]
        assert (
            results[-1].estimate <= results[-1].high < 0.6 * np.sum(pool.y_ == -1) + 10
        )
    assert np.mean(hits) >= 0.88


@pytest.mark.parametrize(("skill", "most_read"), [(0, 1), (3, 0.45)])
def test_a_reader_can_stop_on_it(skill, most_read):
    recalls, shares = [], []
    for seed in range(30):
        pool, y = haystack(1000, 40, skill, seed)
        while (left := search(pool, y, 100)).high > left.found / 4:
            pass
        recalls.append(left.found / 40)
        shares.append(np.mean(pool.y_ != -1))
    assert np.mean(np.array(recalls) >= 0.8) >= 0.9
    assert np.mean(shares) < most_read


def test_an_audit_alone_is_close_to_the_exact_bound():
    pool, y = haystack(2000, 200, 0)
    left = audit(pool, y, 200)
    totals = np.arange(1999)
    exact = totals[hypergeom.cdf(left.found - 1, 1998, totals, 200) > 0.1].max()
    assert left.high + left.found - 1 == pytest.approx(exact, rel=0.03)
    assert left.estimate == pytest.approx((left.found - 1) * 1798 / 200, rel=0.1)


def test_an_audit_overrules_a_search_that_misses_a_kind_of_row():
    pool, y = haystack(2000, 100, -5)
    assert search(pool, y, 800).high < 10  # which the assumption cannot prevent
    left = audit(pool, y, 100)
    assert left.high >= 100 - left.found


@pytest.fixture
def searched():
    pool, y = haystack(1000, 20, 5)
    search(pool, y, 300)
    assert pool.remaining(1).found == 20
    assert 0 < pool.remaining(1).high < 10
    return pool, y


def test_rows_picked_by_hand_are_no_evidence(searched):
    pool, y = haystack(1000, 20, 5)
    assert is_trivial(pool.add(np.flatnonzero(y == 0)[:700], 0))
    pool, y = searched
    before, others = pool.remaining(1).high, np.flatnonzero(pool.y_ == -1)
    assert copy.copy(pool).add(others[:600], 0).remaining(1).high == before
    assert pool.add(others[:30], 1).remaining(1).high == before


def test_a_search_for_another_class_is_no_evidence(searched):
    assert is_trivial(searched[0], 0)


def test_it_is_the_same_however_a_batch_is_answered():
    pool, y = haystack(300, 20, 1)
    rows = pool.suggest(100, find=1)
    expected = copy.copy(pool).add(rows, y[rows]).remaining(1)
    by_class = copy.copy(pool).add(rows[y[rows] == 0], 0)
    assert by_class.remaining(1).high > 100  # the finds are being held back
    assert by_class.add(rows[y[rows] == 1], 1).remaining(1) == expected
    for row in rows[::-1]:
        pool.add(row, y[row])
    assert pool.remaining(1) == expected


def test_the_next_batch_may_be_fetched_early():
    pool, y = haystack(300, 20, 1)
    expected = search(copy.copy(pool), y, 100)
    rows = pool.suggest(100, find=1)
    pool.add(rows[:50], y[rows[:50]]).suggest(10, find=1)
    assert pool.add(rows, y[rows]).remaining(1) == expected


def test_rows_left_without_a_label_may_be_of_the_class(searched):
    pool, _ = searched
    before, others = pool.remaining(1), np.flatnonzero(pool.y_ == -1)
    assert pool.skip(others[:50]).remaining(1).high == before.high + 50
    assert pool.unskip(others).remaining(1) == before
    assert pool.skip(pool.suggest(5, find=1)).remaining(1).high > before.high + 5


def test_a_rename_keeps_the_evidence_and_a_merge_does_not(searched):
    pool, _ = searched
    before, others = pool.remaining(1), np.flatnonzero(pool.y_ == -1)
    assert pool.rename({1: 7}).remaining(7) == before
    assert pool.add(others[0], 3).add(others[0], 7).remaining(7).high == before.high
    assert is_trivial(pool.add(others[1:5], 3).rename({3: 7}), 7)


def test_nothing_is_left_once_all_is_read(searched):
    pool, y = searched
    assert search(pool, y, 1000) == {"found": 20, "estimate": 0, "high": 0}
    with pytest.raises(ValueError, match="No row has the label 5"):
        pool.remaining(5)
