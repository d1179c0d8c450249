"""Whole sittings in the terminal."""

import csv
import pickle
import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pytest

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from skadanorm.labeling.__main__ import main

TEXTS = [f"refund my invoice, café {i}0" for i in range(15)]
TEXTS += [f"the app crashes;\nat start {i}1" for i in range(15)]
TEXTS += ['=HYPERLINK("x") invoice refund', "\x1b[2J app crashes", " "]
TRUE = object()  # types the true label


def truth(text):
    return "-1" if "invoice" in text else "bug"


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path):
    with path.with_name("a.labeled.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def given(path):
    return {row[1].lstrip("'"): row[-3] for row in read(path)[1:] if row[-3]}


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "a.csv", [["id", "Text"], *enumerate(TEXTS)])


@pytest.fixture
def sit(monkeypatch, capsys):
    """Types the answers, then Ctrl-C, and returns what was shown before each."""

    def run(path, answers, *options):
        answers, shown = iter(answers), []

        def answer(prompt):
            shown.append(capsys.readouterr().out + prompt)
            for typed in answers:
                return f"/new {truth(shown[-1])}" if typed is TRUE else typed
            raise KeyboardInterrupt

        monkeypatch.setattr("builtins.input", answer)
        monkeypatch.setattr(sys, "argv", ["label", str(path), *options])
        main()
        return [*shown, capsys.readouterr().out]

    return run


def test_labels_follow_their_texts_and_a_model_comes_out(path, sit):
    shown = sit(path, [TRUE] * 6)
    before = given(path)
    assert len(before) == 6
    model = joblib.load(path.with_name("a.model.pkl"))
    assert model.predict(["an invoice", "it crashes"]).tolist() == ["-1", "bug"]
    assert [row[-2] for row in read(path)[1:31]] == [*map(truth, TEXTS[:30])]
    assert read(path)[31][1] == "'" + TEXTS[30]

    write(path, [["id", "Text"], *enumerate([*TEXTS[::-1], "a new invoice"])])
    sit(path, ["/quit"])
    assert given(path) == before
    shown += sit(path, ["/report", "/audit 20", *[TRUE] * 27])
    assert len(given(path)) == 33
    assert "No audited text" in shown[-30]
    assert "20 rows labeled" in shown[-9]
    assert "\\x1b[2J" in "".join(shown)
    assert "\x1b" not in "".join(shown)


def test_a_slip_makes_no_class(path, sit):
    slips = ["bgu", "", "quit", "n", "?", "3", "no", "/what", "/find x", "/check"]
    picks = ["/new bug", "bill", "y", "b", "BI", "1", "/skip", "/undo", "/undo"]
    shown = sit(path, [*slips, *picks, "/rename bi = billing"])
    assert sorted(given(path).values()) == ["billing", "billing", "bug"]
    assert "The command is /quit" in shown[3]
    assert "could be bug or bill" in shown[14]


def test_labels_that_the_user_has_and_checking_them_twice(tmp_path, sit):
    rows = [(i, text, truth(text) if i < 25 else "") for i, text in enumerate(TEXTS)]
    path = write(tmp_path / "a.csv", [["id", "text", "label"], *rows])
    assert "--labels label" in sit(path, [])[0]
    shown = sit(path, ["/check", *[""] * 10] * 2, "--labels", "label")
    checked = [screen.splitlines()[2] for screen in shown if "this one is" in screen]
    assert len(checked) == len(set(checked)) == 20
    assert len(given(path)) == 25


def test_marks_for_missing_and_other_spellings_make_no_class(tmp_path, sit):
    labels = ["NA", "nan", " cafe\u0301", "caf\u00e9", "none"]
    rows = zip(range(5), TEXTS, labels, strict=False)
    path = write(tmp_path / "a.csv", [["id", "text", "label"], *rows])
    assert "'NA', 'nan'" in sit(path, [], "--labels", "label")[0]
    assert [*given(path).values()] == ["caf\u00e9", "caf\u00e9", "none"]


@pytest.mark.parametrize("name", ["a.csv", "a.labeled.csv"])
def test_the_outputs_edits_are_read(path, sit, name):
    sit(path, [])
    for label in "first", "second", "first":
        rows = read(path)
        rows[31][2] = label
        write(path.with_name("a.labeled.csv"), rows)
        sit(path.with_name(name), [])
        assert given(path) == {TEXTS[30]: label}
        assert read(path)[0] == rows[0]
    assert not path.with_name("a.labeled.1.csv").exists()


def test_an_output_that_is_behind_undoes_nothing(path, sit, monkeypatch):
    sit(path, ["/new old"])
    with monkeypatch.context() as killed:
        killed.setattr("skadanorm.labeling._terminal.files.Files.export", lambda *_: [])
        sit(path, ["/rename old = new"])
    sit(path, [])
    assert [*given(path).values()] == ["new"]


@pytest.mark.parametrize(
    "content",
    [
        b"id,text,given label\n1,a text that has gone,bug\n",
        b"id,text,notes,given label\n1,a,mine,\n",
        "id,text,given label\n1,café,bug\n".encode("cp1252"),
    ],
)
def test_an_output_that_holds_more_is_not_overwritten(path, sit, content):
    path.with_name("a.labeled.csv").write_bytes(content)
    sit(path, [])
    assert path.with_name("a.labeled.1.csv").read_bytes() == content


def test_the_earlier_scripts_pool_is_read(path, sit):
    estimator = BudgetedS3VMClassifier(unlabeled=None)
    pool = LabelPool(np.eye(4), estimator=estimator).add([0, 3], ["-1", "bug"]).skip(1)
    texts = [TEXTS[3], TEXTS[4], TEXTS[5], TEXTS[20]]
    path.with_suffix(".pool").write_bytes(pickle.dumps((texts, pool)))
    assert "a.pool: 3." in sit(path, [])[0]
    assert given(path) == {TEXTS[3]: "-1", TEXTS[20]: "bug"}


class Embedder:
    def __init__(self, name):
        self.words = name.split("+")

    def encode(self, texts, normalize_embeddings):
        return np.array([[float(w in text) for w in self.words] for text in texts])


def test_the_model_file_holds_the_embedder(path, sit, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SystemExit, match="pip install sentence-transformers"):
        sit(path, [], "--embedder", "any")
    package = SimpleNamespace(SentenceTransformer=Embedder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", package)
    sit(path, [TRUE] * 4, "--embedder", "voice+rash")
    model = joblib.load(path.with_name("a.model.pkl"))
    assert model.predict(["a voice", "a rash"]).tolist() == ["-1", "bug"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\ncafé\n".encode("cp1252"), "--encoding"),
        (b"id,text\n1,\n", "holds no text"),
        (b"id,body\n1,hello\n", "--column"),
    ],
)
def test_an_unreadable_file_gets_a_message(path, sit, content, message):
    path.write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        sit(path, [])
