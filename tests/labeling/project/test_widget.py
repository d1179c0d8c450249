"""The widget's Python half. tests/browser has the rest."""

import base64
import io
import json
import subprocess
import sys

import numpy as np
import pytest

from skadanorm import labeling

from .tickets import TEXTS, new_pool

pytest.importorskip("anywidget")
Image = pytest.importorskip("PIL.Image")


def showing(show, row=0, **options):
    widget = labeling.LabelWidget(new_pool(), show, **options)
    widget._handle({"do": "revisit", "row": row})
    return widget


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
    content = base64.b64decode(showing([item] * 60)._card["image"].partition(",")[2])
    assert (np.asarray(Image.open(io.BytesIO(content)))[..., :3] == colour).all()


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
