"""Which row is shown, and what survives a restart."""

import threading

import pytest

from skadanorm.labeling import LabelPool
from skadanorm.labeling._project.project import Project

from .tickets import ALL, TEXTS, TRUTH, X, answer_truly, give, new_pool, open_project


def started(path=None, order=ALL):
    project = open_project(path, order)
    for row in range(12):
        give(project, row, TRUTH[row])
    return project


def test_every_row_is_shown_once():
    project = open_project(None, ALL[:35])
    assert sorted(card.row for card in answer_truly(project, 35)) == [*range(35)]
    project.advance(wait=True)
    assert project.card is None


def test_the_next_row_does_not_wait_for_a_round(monkeypatch):
    project, go_on = started(), threading.Event()
    project.advance(wait=True)
    suggest = LabelPool.suggest

    def slow(pool, n):
        go_on.wait()
        return suggest(pool, n)

    monkeypatch.setattr(LabelPool, "suggest", slow)
    try:
        for _ in range(25):
            assert project.card.proposal.label == TRUTH[project.card.row]
            project.answer(project.card.default)
            project.advance()
        assert project.is_busy
    finally:
        go_on.set()


def test_no_proposal_names_a_class_that_is_gone():
    project = started()
    project.advance(wait=True)
    for label in set(TRUTH):
        project.rename(label, label.upper())
    project.advance()
    assert all(card.default not in TRUTH for card in answer_truly(project, 1))


def test_a_checked_label_is_not_shown_again(tmp_path):
    project = started(tmp_path / "a")
    give(project, 12, next(label for label in TRUTH if label != TRUTH[12]))
    project.switch("check")
    first = [card.row for card in answer_truly(project, 3)]
    assert first[0] == 12
    project = open_project(tmp_path / "a")
    project.switch("check")
    rest = [card.row for card in answer_truly(project, 10)]
    assert sorted(first + rest) == [*range(13)]
    project.advance(wait=True)
    assert project.card is None


def test_a_check_gets_past_more_labels_than_a_plan_proposes_for(monkeypatch):
    monkeypatch.setattr("skadanorm.labeling._project.planner.ROWS_AHEAD", 5)
    project, seen = started(), []
    project.switch("check")
    while project.advance(wait=True) or project.card:
        seen.append(project.card.row)
        project.skip()
    assert sorted(seen) == [*range(12)]


def test_a_search_goes_on_after_a_restart(tmp_path):
    project = started(tmp_path / "a")
    project.switch("find", "bug")
    n_left = TRUTH[12:].count("bug")
    cards = answer_truly(project, n_left + 20)
    assert {TRUTH[card.row] for card in cards[:n_left]} == {"bug"}
    project.rename("bug", "fault")
    remaining = project.pool.remaining("fault")
    assert open_project(tmp_path / "a").pool.remaining("fault") == remaining
    # The same labels are no evidence if no search has offered their rows.
    picked = new_pool().add(ALL, project.pool.y_)
    assert remaining.high < picked.remaining("fault").high


def test_a_search_whose_example_was_wrong_does_not_stop_a_restart(tmp_path):
    project = open_project(tmp_path / "a")
    give(project, 0, "slip")
    project.switch("find", "slip")
    answer_truly(project, 2)
    give(project, 0, TRUTH[0])
    assert open_project(tmp_path / "a").counts == project.counts


@pytest.mark.parametrize("restart", ["same pool", "new pool", "reordered, with y"])
def test_an_audit_goes_on_after_a_restart(tmp_path, restart):
    path = tmp_path / "a"
    project = started(path)
    project.switch("draw", 20)
    cards = answer_truly(project, 8)
    project.rename("bug", "fault")
    project.rename("fault", "bug")
    pending = [TEXTS[row] for row in project.audit_rows]
    if restart == "same pool":
        project = Project(project.pool, TEXTS, path)
    elif restart == "new pool":
        project = open_project(path)
    else:
        pool = new_pool(ALL[::-1], seed=1).add(59, TRUTH[0])
        project = Project(pool, TEXTS[::-1], path)
    project.switch("audit")
    rest = answer_truly(project, 12)
    assert [project.rows[card.row] for card in rest] == pending
    assert {card.proposal for card in cards + rest} == {None}
    project.advance(wait=True)
    report = project.plan.report
    assert (report.n_labels, report.n_audited, report.accuracy.estimate) == (12, 20, 1)


def test_an_audit_of_other_rows_is_dropped_but_not_its_labels(tmp_path):
    project = started(tmp_path / "a", ALL[10:])
    project.switch("draw", 10)
    answer_truly(project, 5)
    project = open_project(tmp_path / "a")
    assert "no longer counts" in project.notices[0]
    assert (sum(project.counts.values()), project.audit_rows) == (17, [])


def test_a_name_becomes_a_class_of_the_pools_kind():
    words = open_project(None, classes=["Bug"])
    assert [*map(words.label_from, [" bug", "7", "a  b"])] == ["Bug", "7", "a b"]
    numbers = open_project(None, classes=[3, 1, 12])
    assert numbers.label_from("7") == 7
    assert numbers.shortcuts() == {"3": 3}
    with pytest.raises(ValueError, match="integers"):
        numbers.label_from("seven")


@pytest.mark.parametrize(
    ("show", "message"),
    [
        ("text", "must be a list"),
        (TEXTS[1:], "59 rows"),
        ([object()] * 60, "type object"),
    ],
)
def test_what_cannot_be_shown_is_named(show, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Project(new_pool(), show)


def test_an_extended_pool_asks_for_its_new_rows():
    project = started()
    project.pool.extend(X[:5])
    with pytest.raises(ValueError, match="extended"):
        project.advance()
