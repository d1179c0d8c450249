"""No label, audit or search is lost or bent by what users do around it."""

import pickle
import sys
import threading
from copy import copy
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool, _log
from skadanorm.labeling._audit import Subject
from skadanorm.labeling._project import answers_file
from skadanorm.labeling._project.project import Project

from ..data import blobs, scripted_pool, small_pool
from .tickets import ALL, TEXTS, TRUTH, X, answer_truly, give, new_pool, open_project

Y = np.array(TRUTH)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.jsonl"


def started(path, rows=range(12), **options):
    project = open_project(path, **options)
    project.pool.add(rows, Y[rows])
    return project


def audited(path, n=15, rows=range(12)):
    project = started(path, rows)
    drawn = project.pool.audit(n)
    project.pool.add(drawn, Y[drawn])
    return project


def test_undoing_a_merge_brings_the_report_back(path):
    project = audited(path)
    before = str(project.pool.report())
    project.rename("bug", "billing")
    assert "bug" not in str(project.pool.report())
    project.undo()
    assert str(project.pool.report()) == str(open_project(path).pool.report()) == before


def test_undoing_a_merge_from_before_the_audit_leaves_true_figures(path):
    project = started(path)
    project.rename("bug", "billing")
    rows = project.pool.audit(15)
    project.undo()
    report = project.pool.add(rows, Y[rows]).report()
    assert report.accuracy.estimate == report.estimator.score(X[rows], Y[rows]) == 1


def test_all_classes_can_be_merged_into_one():
    pool = audited(None).pool.rename(dict.fromkeys(TRUTH, "ticket"))
    assert pool.report().estimator.predict(X[:2]).tolist() == ["ticket"] * 2


def test_correcting_a_classes_only_label_changes_one_label():
    pool = started(None).pool.add(20, "slip")
    rows = pool.audit(15)
    before = pool.add(rows, Y[rows]).report().estimator.predict_proba(X)
    model = pool.add(20, Y[20]).report().estimator
    assert "slip" in model.classes_
    assert_array_equal(model.predict_proba(X), before)


def test_an_audit_in_a_cell_comes_back_with_its_model_without_a_random_state(path):
    X, y = blobs([200, 200], spread=4)
    texts = [f"text {row}" for row in range(400)]
    pool = Project(small_pool(X, seed=None), texts, path).pool.add(range(20), y[:20])
    rows = pool.audit(30)
    report = pool.add(rows, y[rows]).report()
    again = Project(small_pool(X, seed=None), texts, path).pool.report()
    assert str(again) == str(report)
    assert_allclose(again.estimator.predict_proba(X), report.estimator.predict_proba(X))

    # Other features give another model, which is the one measured and handed out.
    other = Project(small_pool(X[:, 1:]), texts, path).pool.report()
    assert "solved again" in str(other)
    assert "solved again" not in str(report)
    assert other.accuracy.estimate == other.estimator.score(X[rows, 1:], y[rows])


@pytest.mark.parametrize("n_others", [0, 3])
def test_a_finished_audit_grows(n_others):
    pool = audited(None).pool
    others = pool.suggest(n_others)
    rows = pool.add(others, Y[others]).audit(5)
    report = pool.add(rows, Y[rows]).report()
    assert report.n_labels == 12
    assert 20 <= report.n_audited <= 20 + n_others


def test_a_grown_audit_draws_the_rows_that_were_labeled_meanwhile_too():
    y = np.arange(400) % 2
    is_wrong = np.arange(400) % 5 == 4
    pool = scripted_pool(np.eye(2)[y ^ is_wrong], y)
    rows = pool.audit(10)
    pool.add(rows, y[rows]).add(np.flatnonzero(is_wrong), y[is_wrong])
    rows = pool.audit(200, new=False)
    assert pool.accuracy().n_audited == 10
    assert pool.add(rows, y[rows]).accuracy().estimate == pytest.approx(0.8, abs=0.04)


def test_the_old_report_stays_until_the_new_audit_is_answered():
    project = audited(None)
    project.switch("redraw", 6)
    answer_truly(project, 5)
    assert project.pool.report().n_labels == 12
    ended = Project(copy(project.pool), TEXTS)
    ended.end_audit()
    answer_truly(project, 1)
    for pool, n_audited in (ended.pool, 5), (project.pool, 6):
        assert (pool.report().n_labels, pool.report().n_audited) == (27, n_audited)


def test_an_audit_with_guesses_is_solved_by_the_planner_alone(monkeypatch):
    project, threads, freeze = Project(LabelPool(X, guesses=Y), TEXTS), [], Subject.of

    def noted(*arguments):
        threads.append(threading.current_thread())
        return freeze(*arguments)

    monkeypatch.setattr(Subject, "of", noted)
    project.switch("draw", 6)
    project.advance(wait=True)
    assert len(project.audit_rows) == 6
    assert threading.main_thread() not in threads


def test_a_resumed_audit_goes_on_and_undo_shows_no_proposal(path):
    project = started(path)
    assert answer_truly(project, 1)[0].proposal
    project.switch("draw", 6)
    project.advance(wait=True)
    project.undo()
    assert project.card.proposal is None
    pending = project.audit_rows
    project = open_project(path)
    assert answer_truly(project, 1)[0].row == pending[0]
    project.undo()
    assert (project.card.row, project.card.proposal) == (pending[0], None)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("end", [b"", b'{"action": "lab'])
def test_joined_files_keep_their_own_names_and_their_audit(tmp_path, path, order, end):
    first, second = audited(tmp_path / "a"), open_project(tmp_path / "b")
    report = first.pool.report()
    row = next(row for row in ALL if row not in first.answers)
    give(second, row, "bug")
    second.rename("bug", "fault")
    files = [(tmp_path / name).read_bytes() + end for name in "ab"]
    path.write_bytes(b"".join(files[::order]))
    joined = open_project(path)
    assert joined.answers == first.answers | second.answers
    again = joined.pool.report()
    assert (again.accuracy, again.n_labels) == (report.accuracy, 12)
    assert "solved again" not in str(again)

    joined.rename("bug", "fault")  # now for both
    assert open_project(path).counts == joined.counts
    assert "bug" not in joined.counts


@pytest.mark.parametrize("kept", [slice(0), slice(3), slice(20), slice(20, None)])
def test_a_file_whose_first_line_is_cut_is_read(path, kept):
    answers = started(path).answers
    first, rest = path.read_bytes().split(b"\n", 1)
    path.write_bytes(first[kept] + b"\n" + rest)
    assert open_project(path).answers == answers


@pytest.mark.parametrize("content", [b'{\n  "a": 1\n}', b'{"format": "csv"}\n', b"[1]"])
def test_other_json_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a file of answers"):
        open_project(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("n_kept", [0, 8])
def test_a_file_that_is_deleted_or_put_back_gets_the_whole_log(path, n_kept):
    project = audited(path)
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:n_kept])) if n_kept else path.unlink()
    project.rename("bug", "fault")
    assert str(open_project(path).pool.report()) == str(project.pool.report())


def test_a_cell_that_is_run_again_adds_nothing_to_the_file(path):
    def run():
        pool = new_pool().add(range(12), Y[:12]).rename({"bug": "fault"})
        pool.audit(5)
        return Project(pool, TEXTS, path)

    give(run(), 0, "corrected")
    content = path.read_bytes()
    assert run().answer_of(0).label == "corrected"
    assert path.read_bytes() == content


def test_resuming_applies_each_event_once(path, monkeypatch):
    project = open_project(path)
    for row in ALL:
        give(project, row, "wrong")
        project.undo()
        project.skip() if row % 3 else project.answer(TRUTH[row])
    applied, apply = [], _log.State.apply
    monkeypatch.setattr(_log.State, "apply", lambda *a: applied.append(apply(*a)))
    assert open_project(path).answers == project.answers
    assert len(applied) == 2 * len(ALL)  # the answers that stand, and the undos


def test_a_widget_and_a_cell_on_two_threads_lose_no_label(path):
    project, interval = open_project(path), sys.getswitchinterval()
    cell = threading.Thread(
        target=lambda: [project.pool.add(row, TRUTH[row]) for row in ALL[::2]]
    )
    sys.setswitchinterval(1e-6)
    try:
        cell.start()
        for row in ALL[1::2]:
            give(project, row, TRUTH[row])
        cell.join()
    finally:
        sys.setswitchinterval(interval)
    assert project.pool.y_.tolist() == open_project(path).pool.y_.tolist() == TRUTH


def test_a_changed_answer_is_an_ordinary_label():
    project = started(None, range(30))
    give(project, 0, next(label for label in TRUTH if label != TRUTH[0]))
    project.switch("check")
    project.advance(wait=True)
    assert (project.card.row, project.card.answer.action) == (0, "label")


@pytest.mark.filterwarnings("ignore:class_prior")
def test_training_the_pools_estimator_changes_a_copy():
    pool = started(None).pool
    before = pool.estimator_.predict_proba(X)
    pool.estimator_.set_params(C=1e-3).fit(X, Y[::-1])
    pool.estimator_.partial_fit(X, Y[::-1])
    assert_array_equal(pool.estimator_.predict_proba(X), before)
    assert pool.estimator_.C != 1e-3


def test_rows_appended_to_the_source_restart_the_search_and_keep_the_audit(path):
    project = started(path, order=ALL[:50])
    project.switch("draw", 5)
    answer_truly(project, 5)
    project.switch("find", "bug")
    answer_truly(project, 30)
    assert project.pool.remaining("bug").high < 3
    longer = open_project(path)
    assert longer.pool.remaining("bug").high == 13
    assert "must start again" in longer.notices[0]
    assert (longer.pool.report().n_audited, longer.pool.report().n_uncovered) == (5, 10)


REPEATED = [f"{TRUTH[row % 20]} ticket t{row % 20}" for row in ALL]


def test_a_search_shows_a_text_once_and_its_copies_get_its_answer():
    truth = [text.split()[0] for text in REPEATED]
    estimator = make_pipeline(TfidfVectorizer(), BudgetedS3VMClassifier())
    pool = LabelPool(REPEATED[:30], estimator=estimator).add(0, truth[0])
    pool = pickle.loads(pickle.dumps(pool)).extend(REPEATED[30:])
    rows = pool.suggest(40, find=truth[0])
    assert sorted(rows) == [*range(1, 20)]
    assert pool.add(rows, np.take(truth, rows)).y_.tolist() == truth
    assert pool.add(1, "corrected").y_[1::20].tolist() == ["corrected"] * 3


def test_the_widgets_search_knows_repeats_by_what_it_shows(path):
    project = Project(new_pool(), REPEATED, path)
    give(project, 0, TRUTH[0])
    project.switch("find", TRUTH[0])
    assert len({REPEATED[card.row] for card in answer_truly(project, 19)}) == 19
    assert len(Project(new_pool(), REPEATED, path).answers) == 60
    project.undo()
    assert len(project.answers) == 57


def test_equal_features_do_not_share_an_answer():
    pool = small_pool(np.tile(X[:20], (3, 1))).add(0, "a")
    assert len(pool.add(pool.suggest(1, find="a"), "a").suspects()) == 2


def test_on_macos_an_answer_is_flushed_from_the_drives_cache(path, monkeypatch):
    project, calls = open_project(path), []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, call: calls.append(call))
    monkeypatch.setattr(answers_file, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(answers_file, "fcntl", fcntl, raising=False)
    give(project, 0, "a")
    assert calls == [51]
