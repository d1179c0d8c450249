"""The report on guesses, and the audited model on new rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from skadanorm.labeling._project.project import Project
from tests.labeling.data import blobs, small_pool
from tests.labeling.test_guesses import noisy


def audited(pool, y, n_labels=30, n_audited=200):
    rows = pool.add(range(n_labels), y[:n_labels]).audit(n_audited)
    return pool.add(rows, y[rows]).report()


@pytest.fixture(scope="module")
def report():
    X, y = blobs([300] * 3, spread=1.5)
    return audited(small_pool(X), y)


@pytest.mark.filterwarnings("error")
def test_a_like_file_keeps_its_sure_rows(report):
    X, y = blobs([300] * 3, spread=1.5, seed=1)
    result = pickle.loads(pickle.dumps(report)).apply(X)
    np.testing.assert_array_equal(result.label, report.estimator.predict(X))
    probabilities = report.estimator.predict_proba(X).max(axis=1)
    np.testing.assert_allclose(result.probability, probabilities)
    is_sure = probabilities >= report.threshold(0.95)
    assert is_sure[result.safe].all() and result.safe.sum() > 0.97 * is_sure.sum()
    assert np.mean((result.label == y)[result.safe]) > 0.95


def test_rows_of_an_unknown_class_are_not_safe(report):
    X, y = blobs([300] * 4, spread=1.5, seed=1)
    with pytest.warns(UserWarning, match="unlike the pool's: at least 2.%"):
        result = report.apply(X)
    assert np.mean(result.probability[y == 3] >= report.threshold(0.95)) > 0.2
    assert result.safe[y == 3].mean() < 0.05 and result.safe[y < 3].mean() > 0.85


def test_a_value_far_out_of_a_tables_range_is_not_safe():
    X, y = blobs([200] * 2)
    report = audited(small_pool(X, metric="learned"), y)
    rows = X[:20].copy()
    rows[:10, :2] *= 1000  # in another unit
    safe = report.apply(rows).safe
    assert not safe[:10].any() and safe[10:].mean() >= 0.8


def test_memory_is_flat_beyond_the_result(report):
    peaks = []
    for n_rows in 20_000, 80_000:
        X = blobs([n_rows // 3] * 3, spread=1.5)[0]
        tracemalloc.start()
        report.apply(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 60_000 * 50


@pytest.mark.parametrize("form", [sp.coo_matrix, sp.csc_array, np.ndarray.tolist])
def test_the_form_of_the_rows_does_not_matter(report, form):
    X = blobs([10] * 3, spread=1.5, seed=1)[0]
    for name, values in report.apply(form(X)).items():
        np.testing.assert_allclose(values, report.apply(X)[name])


def test_bad_calls_are_refused(report):
    with pytest.raises(ValueError, match="features"):
        report.apply(np.zeros((3, 2)))
    with pytest.raises(ValueError, match="had no guesses"):
        report.apply(np.zeros((3, 8)), guesses=[0, 1, 2])
    assert report.apply(np.zeros((0, 8))).safe.shape == (0,)
    assert report.guess_accuracy is None and report.with_guesses is None


def test_raw_texts_go_through_the_pipeline_and_follow_a_rename():
    rng = np.random.default_rng(0)
    words = np.array([["pay", "card", "bill", "fee"], ["bug", "crash", "slow", "hang"]])
    y = rng.integers(2, size=300)
    texts = pd.Series([" ".join(rng.choice(words[c], 4)) for c in y])
    names = np.array(["money", "fault"])[y]
    model = make_pipeline(TfidfVectorizer(), BudgetedS3VMClassifier())
    pool = LabelPool(texts, guesses=names, estimator=model, random_state=0)
    audited(pool, names, 10, 100)
    report = pool.rename({"money": "billing"}).report()
    new = pd.Series(["card fee pay bill", "slow bug hang crash", "zzz"], [5, 3, 1])
    for guesses in None, ["Money", "fault", "fault"], ["billing", "FAULT", None]:
        result = report.apply(new, guesses)
        assert result.label[:2].tolist() == ["billing", "fault"]
        assert result.safe.tolist() == [True, True, False]


def test_the_report_tells_guesses_and_model_apart():
    """Only the guesses know the class, so a model that had memorised them would lie."""
    X, y = blobs([400] * 2, spread=30)
    guesses = noisy(y, 0.03)
    pool = small_pool(X, guesses=guesses, budget_unlabeled=1000)
    pool.add(range(30), y[:30])
    said = pool.probabilities_.argmax(axis=1)
    report = audited(pool, y)
    figure = report.guess_accuracy
    assert figure.low <= np.mean(guesses == y) <= figure.high
    figure = report.with_guesses.accuracy
    assert figure.low <= np.mean((said == y)[30:]) <= figure.high
    assert report.accuracy.high < 0.66 and report.threshold(0.9) == np.inf
    count = report.classes[0].count
    assert count.low <= 400 <= count.high < count.low + 45
    assert "share of right guesses" in repr(report)

    X, y = blobs([400] * 2, spread=30, seed=1)
    assert not report.apply(X).safe.any()
    result = report.apply(X, noisy(y, 0.03, 1))
    assert result.safe.mean() > 0.9 and np.mean((result.label == y)[result.safe]) > 0.95


def test_intervals_hold_though_the_guesses_are_biased():
    X, y = blobs([300, 100], spread=5)
    guesses = np.where(np.random.default_rng(0).random(400) < 0.3, 1, y)
    hits = []
    for seed in range(10):
        pool = small_pool(X, guesses=guesses, seed=seed, budget_unlabeled=50)
        report = audited(pool, y, 0, 80)
        count, share = report.classes[1].count, report.guess_accuracy
        hits.append(count.low <= 100 <= count.high)
        hits.append(share.low <= np.mean(guesses == y) <= share.high)
    assert np.mean(hits) >= 0.85


def test_a_row_without_a_guess_is_not_safe_by_the_guesses_threshold():
    X, y = blobs([300] * 2, spread=6)
    report = audited(small_pool(X, guesses=noisy(y, 0.1, 1)), y)
    X, y = blobs([300] * 2, spread=6, seed=1)
    result = report.apply(X, [*y[:300], *[None] * 300], accuracy=0.9)
    assert result.safe[:300].mean() > 0.9
    assert (result.probability[300:][result.safe[300:]] >= report.threshold(0.9)).all()


def test_the_share_of_right_guesses_is_known_once_all_guessed_rows_have_labels():
    X, y = blobs([20] * 2)
    pool = small_pool(X, guesses=[1 - y[0], *y[1:4], *[None] * 36])
    assert pool.add(range(38), y[:38]).audit(0).size == 0
    assert [*audited(pool, y, 38, 2).guess_accuracy.values()] == [0.75] * 3


@pytest.mark.filterwarnings("error")
def test_guesses_are_read_after_a_merge_of_classes_that_were_never_guessed():
    X, y = blobs([30] * 5)
    pool = small_pool(X, guesses=np.where(y < 3, -1, y))
    audited(pool, y, 40, 20)
    result = pool.rename({1: 0, 2: 0}).report().apply(X[y > 2][:1], [4])
    assert result.label.dtype.kind == "i"


def test_an_audited_class_of_guesses_that_no_label_can_name_stays_in_the_report():
    X, y = blobs([30] * 3)
    pool = small_pool(X, guesses=np.array(["0", "1", "other"])[y])
    rows = pool.audit(30)
    report = pool.add(rows, y[rows]).report()
    assert [*report.classes] == [0, 1, 2, "other"]
    assert report.accuracy.estimate < 0.9
    assert report.apply(X[y == 1][:1], ["1"]).label.tolist() == [1]


def test_guesses_that_came_after_an_audit_do_not_change_its_model(tmp_path):
    X, y = blobs([40] * 2, spread=4)
    pool, later = small_pool(X), small_pool(X, guesses=y)
    Project(pool, X, tmp_path / "answers.jsonl")
    report = audited(pool, y, 10, 30)
    Project(later, X, tmp_path / "answers.jsonl")
    assert repr(later.report()) == repr(report)
