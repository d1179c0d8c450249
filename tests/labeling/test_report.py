"""A report's figures, and seeded simulations of how often they hold."""

import pickle
import re

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest

from skadanorm.labeling._intervals import count_intervals
from skadanorm.labeling._threshold import last_cut
from tests.labeling.data import scripted_pool


def task(n_rows, shares, skill, seed=0):
    """Labels, and probabilities that know as much of them as `skill` says."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(
        np.repeat(range(len(shares)), np.multiply(shares, n_rows).astype(int))
    )
    scores = skill * np.eye(len(shares))[y] + rng.normal(size=(len(y), len(shares)))
    return softmax(max(skill, 1) * scores + 2 * np.log(shares), axis=1), y


def audited(probabilities, y, n, seed=0, skips=None):
    pool = scripted_pool(probabilities, y, seed)
    is_open, rows = pool.y_ == -1, pool.audit(n)
    if skips is not None:
        pool.skip(rows[skips[rows]])
        rows = rows[~skips[rows]]
    return pool.add(rows, y[rows]), is_open


@pytest.mark.parametrize(
    ("n_rows", "shares", "skill", "n_audited", "skips_errors"),
    [
        pytest.param(1000, [0.5, 0.3, 0.2], 2.3, 150, False, id="good model"),
        pytest.param(1000, [0.4, 0.3, 0.3], 0, 100, False, id="useless model"),
        pytest.param(2000, [0.985, 0.015], 0.5, 100, False, id="rare class"),
        pytest.param(60, [0.7, 0.3], 1.5, 35, False, id="small pool"),
        pytest.param(1000, [0.7, 0.3], 1.5, 100, True, id="errors skipped"),
    ],
)
def test_every_statement_holds_nine_times_in_ten(
    n_rows, shares, skill, n_audited, skips_errors
):
    probabilities, y = task(n_rows, shares, skill)
    said, sure, hits = probabilities.argmax(axis=1), probabilities.max(axis=1), {}
    right = said == y
    for seed in range(60):
        skips = ~right if skips_errors else None
        pool, is_open = audited(probabilities, y, n_audited, seed, skips)
        report = pool.report()
        claims = [("accuracy", report.accuracy, right[is_open].mean())]
        for label, stated in report.classes.items():
            claims.append((f"count {label}", stated.count, np.sum(y == label)))
            for name, rows in ("precision", said == label), ("recall", y == label):
                if (rows & is_open).any():
                    truth = right[rows & is_open].mean()
                    claims.append((f"{name} {label}", stated[name], truth))
        for name, figure, truth in claims:
            hits.setdefault(name, []).append(figure.low <= truth <= figure.high)
        automated = right[is_open & (sure >= report.threshold(0.9))]
        hits.setdefault("threshold", []).append(automated.sum() >= 0.9 * len(automated))
    # One figure's share of 60 draws has a standard error of 0.04.
    assert min(map(np.mean, hits.values())) >= 0.82
    assert np.mean(list(hits.values())) >= 0.9


@pytest.mark.parametrize(("n_found", "n_false"), [(0, 0), (40, 0), (10, 20)])
@pytest.mark.parametrize("n_drawn", [100, 300])
def test_the_count_of_a_class_of_13_percent_holds_over_all_audits(
    n_found, n_false, n_drawn
):
    sizes = [n_found, n_false, 390 - n_found, 2610 - n_false]
    draws = np.random.default_rng(0).multivariate_hypergeometric(sizes, n_drawn, 20_000)
    draws, weights = np.unique(draws, axis=0, return_counts=True)
    cells = (np.arange(n_drawn)[:, None, None] >= draws.cumsum(axis=1)).sum(axis=2)
    said = np.full(len(draws), n_found + n_false)
    _, low, high = count_intervals(said, 3000, cells < 2, cells % 2 == 0)
    holds = (low.round() <= 390) & (high.round() >= 390)
    assert 0.9 <= np.average(holds, weights=weights) < 0.95


def test_a_model_just_short_of_the_accuracy_passes_one_time_in_ten():
    errors = np.random.default_rng(0).random((4000, 300)) < 0.05
    passed = [last_cut(is_wrong, np.ones(300, bool), 0.95) > 0 for is_wrong in errors]
    assert 0.08 < np.mean(passed) < 0.11


def test_early_errors_do_not_end_the_search_for_a_threshold():
    assert last_cut(np.arange(300) < 4, np.ones(300, bool), 0.95) == 300


def test_a_good_model_narrows_the_counts_and_automates_rows():
    probabilities, y = task(3000, [0.5, 0.5], 2)
    pool, is_open = audited(probabilities, y, 300)
    report, plain = pool.report(), binomtest(150, 300).proportion_ci(0.9)
    count = report.classes[0].count
    assert count.high - count.low < 0.65 * 3000 * (plain.high - plain.low)
    reaches = probabilities[is_open].max(axis=1) >= report.threshold(0.95)
    assert 0.5 < report.share_automated(0.95) == reaches.mean() < 1


def test_a_threshold_cannot_split_rows_that_are_equally_sure():
    y = (np.arange(1000) >= 800).astype(int)
    report = audited(np.tile([0.9, 0.1], (1000, 1)), y, 998)[0].report()
    assert report.threshold(0.85) == np.inf
    assert report.threshold(0.7) == 0.9


def test_a_model_that_finds_none_of_a_rare_class_is_not_flattered():
    probabilities, y = task(3000, [0.99, 0.01], 0)
    report = audited(probabilities, y, 100)[0].report()
    assert report.accuracy.estimate > 0.96
    assert report.classes[1].recall.low == 0
    assert report.classes[1].count.high > 50
    assert re.search(r"\n1 .*\? \(0.00 to 1.00\)", str(report))


def test_an_audit_of_all_rows_counts_exactly_even_a_class_the_model_lacks():
    probabilities, y = task(100, [0.6, 0.4], 1)
    pool = scripted_pool(probabilities, y)
    rows = pool.audit(100)
    y[rows[:7]] = 2
    counts = [
        stated.count for stated in pool.add(rows, y[rows]).report().classes.values()
    ]
    assert [set(count.values()) for count in counts] == [{n} for n in np.bincount(y)]


def test_too_small_an_audit_says_what_size_would_do():
    probabilities, y = task(1000, [0.5, 0.5], 8)
    report = audited(probabilities, y, 10)[0].report()
    assert report.threshold(0.9) == np.inf
    size = re.search(r"about (\d+) more audited rows", " ".join(str(report).split()))
    assert audited(probabilities, y, 10 + int(size[1]))[0].report().threshold(0.9) <= 1
    useless = audited(*task(1000, [0.5, 0.5], 0), 100)[0].report()
    assert "would not show" in " ".join(str(useless).split())


def test_labels_stay_text_and_a_report_can_be_stored():
    pool = audited(*task(200, [0.5, 0.5], 2), 50)[0]
    report = pool.rename({0: "<b>a</b>", 1: "two\nlines"}).report()
    assert "&lt;b&gt;a" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
    assert r"'two\nlines'" in str(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize("accuracy", [0, 1, 95, np.nan, "high"])
def test_an_accuracy_is_a_share(accuracy):
    with pytest.raises(ValueError, match="accuracy must be"):
        audited(*task(50, [0.5, 0.5], 2), 5)[0].report().threshold(accuracy)
