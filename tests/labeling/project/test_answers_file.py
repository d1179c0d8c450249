"""No answer is lost, whatever happens to the rows, the file or the process."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skadanorm.labeling._project.answers_file import AnswersFile
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._rows import Rows

from .tickets import ALL, TEXTS, TRUTH, give, labels_of, new_pool, open_project


@pytest.fixture
def path(tmp_path):
    """A file in which the first three rows are labeled."""
    project = open_project(tmp_path / "answers.jsonl")
    for row in range(3):
        give(project, row, TRUTH[row])
    return tmp_path / "answers.jsonl"


THREE = dict(zip(TEXTS[:3], TRUTH, strict=False))
NAMES = st.sampled_from("abc")
ACTIONS = st.one_of(
    st.tuples(st.just("answer"), st.integers(0, 4), NAMES),
    st.tuples(st.sampled_from(["skip", "take_back"]), st.integers(0, 4)),
    st.tuples(st.just("rename"), NAMES, NAMES),
)


def state_of(pool):
    answers = pool._learner.answers
    confirmed = answers.rows[answers.is_confirmed].tolist()
    labels = [label if isinstance(label, str) else None for label in pool.y_]
    return labels, pool.skipped_.tolist(), confirmed


def act(project, action, first, *rest):
    if action == "rename":
        return first in project.counts and project.rename(first, *rest)
    project.revisit(first)
    getattr(project, action)(*rest)


@given(st.lists(st.tuples(st.booleans(), ACTIONS), max_size=15), st.booleans())
def test_two_writers_a_new_pool_and_a_dict_agree(tmp_path_factory, steps, one_pool):
    path, expected = tmp_path_factory.mktemp("two") / "answers.jsonl", {}
    first = open_project(path)
    second = Project(first.pool, TEXTS, path) if one_pool else open_project(path)
    for is_second, (action, what, *label) in steps:
        project = second if is_second else first
        project.refresh()
        act(project, action, what, *label)
        if action == "answer":
            expected[TEXTS[what]] = label[0]
        elif action == "take_back":
            expected.pop(TEXTS[what], None)
        elif action == "rename":
            expected = {k: label[0] if v == what else v for k, v in expected.items()}
    first.refresh()
    second.refresh()
    assert labels_of(first) == expected
    state, content = state_of(first.pool), path.read_bytes()
    for other in second, open_project(path), Project(first.pool, TEXTS, path):
        assert state_of(other.pool) == state
    assert path.read_bytes() == content


@given(st.lists(ACTIONS, max_size=12))
def test_undo_goes_back_through_every_state(actions):
    project, states = open_project(None), []
    for action in actions:
        before = state_of(project.pool)
        act(project, *action)
        states += [before] * (len(project.steps) - len(states))
    for state in reversed(states):
        project.undo()
        assert state_of(project.pool) == state


def test_a_line_is_for_people_too(path):
    line = json.loads(path.read_text().splitlines()[1])
    assert datetime.fromisoformat(line.pop("time")).tzinfo
    key = Rows(TEXTS, 60).keys[0]
    assert (line.pop("action"), line.pop("key")) == ("label", key)
    assert len(line.pop("step")) == 12
    assert line == {"label": TRUTH[0], "text": TEXTS[0], "row": 0}


def test_labels_follow_rows_that_move_leave_and_come_back(path):
    fewer = open_project(path, ALL[:0:-1])
    assert labels_of(fewer) == {text: THREE[text] for text in TEXTS[1:3]}
    assert "missing or changed (1)" in fewer.notices[0]
    give(fewer, 0, "late")
    assert labels_of(open_project(path)) == THREE | {TEXTS[-1]: "late"}


def test_equal_rows_keep_their_own_labels(tmp_path):
    first = Project(new_pool(), ["same"] * 60, tmp_path / "a")
    give(first, 7, "a")
    give(first, 9, "b")
    again = Project(new_pool(), ["same"] * 60, tmp_path / "a")
    assert state_of(again.pool) == state_of(first.pool)


def test_a_row_keeps_its_key_in_another_container():
    pl = pytest.importorskip("polars")
    columns = {"n": [1, 2], "x": [0.1 + 0.2, None], "note": ["caf\u00e9\nbar", "b"]}
    frame = pd.DataFrame(columns, index=[7, 3])
    resaved = frame.assign(
        n=[1.0, 2.0], x=[0.3, np.nan], note=["cafe\u0301\r\nbar", "b"]
    )
    records, reversed_ = frame.to_dict("records"), frame.iloc[:, ::-1]
    keys = Rows(frame, 2).keys
    for show in resaved, reversed_, pl.DataFrame(columns), records, records.__getitem__:
        assert Rows(show, 2).keys == keys
    assert Rows(frame.assign(n=[1, 3]), 2).keys[1] != keys[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"id,text\n1,hello\n", "not a file of answers"),
        (lambda content: content.replace(b'"key": "', b'"key": "0'), "none of these"),
        (lambda content: content.replace(b'"version": 2', b'"version": 3'), "Upgrade"),
        (
            lambda content: content.replace(f'"{TRUTH[0]}"'.encode(), b"1", 1),
            "all strings",
        ),
    ],
)
def test_a_file_that_does_not_fit_is_left_alone_and_so_is_the_pool(
    path, change, message
):
    content, pool = change(path.read_bytes()), new_pool().add(9, "mine")
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        Project(pool, TEXTS, path)
    assert path.read_bytes() == content
    assert "1 labeled" in repr(pool)


def test_a_write_that_was_cut_short_costs_only_its_own_line(path):
    path.write_bytes(path.read_bytes()[:-30])
    project = open_project(path)
    assert project.notices[0].endswith("passed over: 4.")
    give(project, 5, "next")
    expected = {text: THREE[text] for text in TEXTS[:2]} | {TEXTS[5]: "next"}
    assert labels_of(open_project(path)) == expected


def test_a_line_that_is_still_being_written_is_read_once_it_is_whole(path):
    project, whole = open_project(path), path.read_bytes()
    give(open_project(path), 5, "next")
    longer = path.read_bytes()
    for content in longer[: len(whole) + 20], longer:
        path.write_bytes(content)
        project.refresh()
    assert labels_of(project) == THREE | {TEXTS[5]: "next"}


def test_a_file_saved_by_an_editor_is_followed(path):
    project = open_project(path)
    text = path.read_text().replace(f'"{TRUTH[0]}"', '"edited"', 1).strip()
    path.write_text(text, "utf-8-sig", newline="\r\n")
    give(project, 5, "next")
    expected = THREE | {TEXTS[0]: "edited", TEXTS[5]: "next"}
    assert labels_of(project) == labels_of(open_project(path)) == expected


def test_a_file_that_is_deleted_meanwhile_is_written_again(path):
    project = open_project(path)
    path.unlink()
    give(project, 5, "next")
    assert labels_of(open_project(path)) == THREE | {TEXTS[5]: "next"}


def test_an_answer_that_cannot_be_written_stays_on_show(path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    project = open_project(path)
    monkeypatch.setattr(AnswersFile, "save", fail)
    with pytest.raises(OSError, match="No space"):
        give(project, 5, "next")
    assert project.card.row == 5
    assert labels_of(project) == THREE


def test_a_label_that_the_pool_refuses_is_not_written(path):
    content = path.read_bytes()
    for label, message in ("-1", "cannot be a class"), (3, "all strings"):
        with pytest.raises(ValueError, match=message):
            give(open_project(path), 5, label)
    assert path.read_bytes() == content


def test_the_later_of_a_given_label_and_an_answer_wins(path):
    def start_with(label):
        return Project(new_pool().add(9, label), TEXTS, path)

    give(start_with("given"), 9, "corrected")
    assert labels_of(start_with("given"))[TEXTS[9]] == "corrected"
    assert labels_of(start_with("given anew"))[TEXTS[9]] == "given anew"
    assert labels_of(open_project(path))[TEXTS[9]] == "given anew"


def test_what_another_cell_does_to_the_pool_is_saved(path):
    project = open_project(path)
    project.pool.add([0, 9], [None, "from code"]).skip(10)
    give(project, 5, "next")
    assert state_of(open_project(path).pool) == state_of(project.pool)
    assert TEXTS[0] not in labels_of(project)


@pytest.mark.parametrize("labels", [[3, 0], [True, False], ['a\u2028\n"', "\ud83d 猫"]])
def test_labels_keep_their_type(tmp_path, labels):
    project = open_project(tmp_path / "a")
    for row, label in enumerate(labels):
        give(project, row, label)
    again = open_project(tmp_path / "a").pool.y_.tolist()[:2]
    assert [*map(repr, again)] == [*map(repr, labels)]
