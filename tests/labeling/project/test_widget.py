"""The widget's Python half. tests/browser has the rest."""

import base64
import io
import json
import re
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skadanorm import labeling

from .tickets import TEXTS, TRUTH, X, new_pool

pytest.importorskip("anywidget")
Image = pytest.importorskip("PIL.Image")


def showing(show, row=0, **options):
    widget = labeling.LabelWidget(new_pool(), show, **options)
    widget._handle({"do": "revisit", "row": row})
    return widget


def do(widget, action, **fields):
    """Send a message, and poll as the browser does."""
    widget._handle({"do": action, **fields})
    widget._project.advance(wait=True)
    widget._handle({"do": "poll"})
    assert widget._state["error"] == ""


def started(**options):
    pool = new_pool().add(range(12), TRUTH[:12])
    return labeling.LabelWidget(pool, TEXTS, **options)


def answer_truly(widget, n):
    for _ in range(n):
        do(widget, "answer", name=TRUTH[widget._card["row"]])


def pixels_of(item):
    content = base64.b64decode(showing([item] * 60)._card["image"].partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)))[..., :3]


def test_the_module_imports_without_the_extra():
    code = """
import sys; sys.modules["anywidget"] = None
from skadanorm.labeling import *
from skadanorm.labeling import LabelWidget
"""
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    )
    assert "line 4" in result.stderr
    assert 'extra "widget"' in result.stderr


def test_an_answer_to_a_row_that_has_gone_changes_nothing():
    widget = showing(TEXTS, classes=np.array([5, 6]))
    turn = widget._card["turn"]
    for name in "56":
        widget._handle({"do": "answer", "name": name, "turn": turn})
    assert widget.pool.y_.tolist() == [5] + [-1] * 59
    assert "no longer on show" in widget._state["error"]


def test_no_row_shows_before_the_first_is_chosen():
    widget = labeling.LabelWidget(new_pool(), TEXTS)
    assert widget.get_state()["_card"] is None
    assert widget._state["isBusy"]


def test_only_create_makes_a_class():
    widget = showing(TEXTS)
    widget._handle({"do": "answer", "name": "typo"})
    assert "no class 'typo'" in widget._state["error"]
    widget._handle({"do": "create", "name": "bug"})
    assert widget._state["classes"] == [{"name": "bug", "count": 1, "key": "1"}]


@pytest.mark.parametrize("kind", ["bytes", "unit", "grey", "pillow", "path"])
def test_images_arrive_as_they_look(tmp_path, kind):
    grey = np.array([[0, 51, 255]], np.uint8)
    colour = np.dstack([grey] * 3)
    Image.fromarray(colour).save(tmp_path / "a.png")
    item = {
        "bytes": colour,
        "unit": colour / 255,
        "grey": grey / 16 - 3,
        "pillow": Image.fromarray(grey.astype(np.uint16) * 257),
        "path": tmp_path / "a.png",
    }[kind]
    assert (pixels_of(item) == colour).all()


@pytest.mark.parametrize("n_channels", [1, 3])
@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([-0.02, 0.2, 1.02], [0, 51, 255]),
        ([0.99, 1.0, 1.02], [252, 255, 255]),
        ([-3.0, 51, 260], [0, 51, 255]),
        (np.full(3, 255, np.uint8), [255] * 3),
        (np.full(3, 128, np.uint8), [128] * 3),
        ([0.0, 3.2, 16], [0, 51, 255]),
    ],
)
def test_an_image_keeps_its_range(values, shown, n_channels):
    assert pixels_of(np.dstack([[values]] * n_channels))[0, :, 0].tolist() == shown


def test_a_photo_arrives_smaller(tmp_path):
    Image.new("RGB", (2400, 1200), (200, 40, 90)).save(tmp_path / "a.jpg")
    pixels = pixels_of(tmp_path / "a.jpg")
    assert pixels.shape == (500, 1000, 3)
    np.testing.assert_allclose(pixels[0, 0], [200, 40, 90], atol=3)


def test_a_function_is_not_asked_again_for_the_listed_rows():
    asked = []
    pool = new_pool().add(range(12), TRUTH[:12])
    widget = labeling.LabelWidget(pool, lambda row: asked.append(row) or TEXTS[row])
    do(widget, "poll")
    assert asked.count(5) == 1


@pytest.mark.parametrize("is_function", [False, True])
def test_one_damaged_image_gets_a_note(tmp_path, is_function):
    noise = np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "a.png")
    whole = (tmp_path / "a.png").read_bytes()

    def image(row):
        return Image.open(
            io.BytesIO(whole if row else whole[: 9 if is_function else 900])
        )

    show = image if is_function else [*map(image, range(60))]
    widget = showing(show, path=tmp_path / "a")
    assert "cannot be shown" in widget._card["text"]
    do(widget, "skip")
    assert "image" in widget._card
    assert showing(show, path=tmp_path / "a").pool.skipped_.tolist() == [0]


def test_every_cell_of_a_frame_shows():
    twins = pd.DataFrame({"a": TEXTS, "b": 1.0}).set_axis(["text", "text"], axis=1)
    assert showing(twins)._card["fields"] == [["text", TEXTS[0]], ["text", "1"]]
    frame = pl.DataFrame({"text": [None, *TEXTS[1:]], "tags": [[[1], []]] * 60})
    assert showing(frame)._card["fields"] == [["text", ""], ["tags", "[[1], []]"]]
    assert showing(frame["text"])._card["text"] == ""
    with pytest.raises(ValueError, match="text in column 'text'"):
        labeling.LabelPool(frame.select("text"))


@pytest.mark.parametrize(
    ("words", "rows"), [("cafe", [0, 1]), ("CAFÉ", [0, 1]), ("order  id", [2, 3])]
)
def test_a_search_ignores_accents_and_what_joins_words(words, rows):
    widget = showing(["Café", "cafe", "order_id", "Order-ID", *TEXTS[4:]])
    widget._handle({"do": "search", "words": words})
    assert [each["row"] for each in widget._state["listed"]] == rows


def test_number_keys_stay_through_merges_and_undo():
    def keys():
        return {each["name"]: each["key"] for each in widget._state["classes"]}

    widget = showing(TEXTS)
    for name in "abc":
        do(widget, "create", name=name)
    do(widget, "rename", name="a", to="c")
    assert keys() == {"b": "2", "c": "3"}
    do(widget, "rename", name="b", to="z")
    assert keys() == {"z": "2", "c": "3"}
    for _ in range(2):
        do(widget, "undo")
    assert keys() == {"a": "1", "b": "2", "c": "3"}


def test_a_finished_audit_grows_or_is_replaced_as_the_user_says():
    widget = started()
    do(widget, "draw", size=9)
    answer_truly(widget, 3)
    do(widget, "end_audit")
    assert [mode for mode, _ in widget._state["draws"]] == ["draw", "redraw"]
    do(widget, "draw", size=1)
    answer_truly(widget, 1)
    do(widget, "redraw", size=2)
    answer_truly(widget, 1)
    do(widget, "switch", mode="report")
    assert "model of 12 labels: 4 rows" in widget._state["report"]
    do(widget, "switch", mode="audit")
    answer_truly(widget, 1)
    assert "model of 16 labels: 2 rows" in widget._state["report"]


def test_a_resumed_audit_is_on_screen_and_shows_no_proposal(tmp_path):
    widget = started(path=tmp_path / "a")
    do(widget, "switch", mode="label")
    answer_truly(widget, 1)
    do(widget, "draw", size=5)
    do(widget, "undo")
    assert widget._card["proposal"] is None
    answer_truly(widget, 3)
    widget = labeling.LabelWidget(new_pool(), TEXTS, path=tmp_path / "a")
    assert (widget._state["mode"], widget._state["nToAudit"]) == ("audit", 3)
    assert widget._card["default"] is None


def guessing(show, **options):
    guesses = [f" {label.title()}." for label in TRUTH]
    pool = labeling.LabelPool(X, guesses=guesses, random_state=0)
    widget = labeling.LabelWidget(pool, show, **options)
    do(widget, "poll")
    return widget


def test_guessed_classes_are_on_offer_under_their_declared_names():
    def keys():
        return {each["name"]: each["key"] for each in widget._state["classes"]}

    widget = guessing(TEXTS, classes=["shipping"])
    assert keys() == {"shipping": "1", "Billing": "2", "Bug": "3"}
    for _ in range(6):
        name = TRUTH[widget._card["row"]].title().replace("Ship", "ship")
        assert widget._card["guess"] == widget._card["default"] == name
        do(widget, "answer", name=name)
    do(widget, "rename", name="Billing", to="billing")
    assert keys() == {"shipping": "1", "billing": "2", "Bug": "3"}


@pytest.mark.parametrize("library", [pd, pl])
def test_nothing_gives_a_guess_away_in_an_audit(library):
    notes = [f"note {row}" for row in range(60)]
    widget = guessing(library.DataFrame({"text": notes, "llm": TRUTH}))
    row = widget._card["row"]
    assert widget._card["guess"] == TRUTH[row].title()
    widget.pool.audit(60)  # in a cell, while the row is on show
    for message in {"do": "poll"}, {"do": "switch", "mode": "audit"}:
        widget._handle(message)
        assert not re.search("billing|bug|shipping", json.dumps(widget._card), re.I)
    assert widget._card["fields"] == [["text", notes[widget._card["row"]]]]
    do(widget, "search", words="bug")
    assert widget._state["listed"] == []


def test_a_correction_under_answers_can_still_be_checked():
    widget = started()
    do(widget, "revisit", row=3)
    do(widget, "answer", name=next(label for label in TRUTH if label != TRUTH[3]))
    do(widget, "switch", mode="check")
    assert widget._card["row"] == 3


def test_old_widgets_keep_no_thread():
    widgets = [labeling.LabelWidget(new_pool(), TEXTS) for _ in range(3)]
    for thread in threading.enumerate():
        if thread.name.startswith("skadanorm-planner"):
            thread.join(20)
            assert not thread.is_alive()
    assert all(widget._state["error"] == "" for widget in widgets)


def test_a_broken_row_does_not_stop_the_work(tmp_path):
    show = [tmp_path / "gone.png", np.zeros((3, 9, 9)), "cut \ud83d", None, *TEXTS[4:]]
    widget, texts = showing(show, path=tmp_path / "a"), []
    for row in range(4):
        widget._handle({"do": "revisit", "row": row})
        texts.append(widget._card["text"])
        widget._handle({"do": "skip"})
    assert "gone.png" in texts[0]
    assert "(3, 9, 9)" in texts[1]
    assert texts[2:] == ["cut ?", ""]
    assert widget.pool.skipped_.tolist() == [0, 1, 2, 3]
    assert b"cut ?" in json.dumps(widget._state, ensure_ascii=False).encode()
