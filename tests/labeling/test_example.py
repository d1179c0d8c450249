"""The README's labelling and the example notebook run as they are written."""

import json
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.skipif(not EXAMPLES.exists(), reason="needs the examples")
pytest.importorskip("anywidget")


def run_cell(source, names):
    """Return the last line's value, as a notebook shows it."""
    body, _, last = source.strip().rpartition("\n")
    exec(body, names)
    return eval(last, names)


def test_the_readme_labels_texts_and_reports(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    shutil.copy(EXAMPLES / "tickets.csv", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S
    )
    names = {}
    widget = run_cell(blocks[0], names)
    topics = names["pd"].read_csv("examples/tickets.csv")["topic"]
    for turn in range(50):
        if turn == 30:
            widget._handle({"do": "draw", "size": 20})
        widget._project.advance(wait=True)
        widget._handle({"do": "create", "name": topics[widget._project.card.row]})
    assert set(run_cell(blocks[1], names).label) < set(topics)
    assert names["report"].n_audited == 20


def test_the_notebook_runs_from_top_to_bottom(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "tickets.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    notebook = json.loads((EXAMPLES / "label_in_a_notebook.ipynb").read_text("utf-8"))
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    names = {}
    prediction = run_cell("\n".join("".join(cell["source"]) for cell in cells), names)
    assert prediction.tolist() == ["shipping"]
    assert names["report"].accuracy.estimate > 0.85
