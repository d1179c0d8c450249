"""Whole sittings in the terminal."""

import csv
import re
import subprocess
import sys
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest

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


def output(path, name="a.labeled.csv"):
    return pd.read_csv(path.with_name(name), dtype=str, keep_default_na=False)


def given(path):
    rows = output(path).rename(columns=str.lower)[["text", "given label"]].to_numpy()
    return {text.lstrip("'"): label for text, label in rows if label}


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
    assert_reads_a_series(model, ["an invoice", "it crashes"])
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
    picks = ["/new bug", "bill", "y", "b", "BI", "y", "1", "/skip", "/undo", "/undo"]
    shown = sit(path, [*slips, *picks, "/rename bi = billing"])
    assert sorted(given(path).values()) == ["billing", "billing", "bug"]
    assert "The command is /quit" in shown[3]
    assert "could be bug or bill" in shown[14]


def test_labels_that_the_user_has_and_checking_them_twice(tmp_path, sit):
    rows = [(i, text, truth(text) if i < 25 else "") for i, text in enumerate(TEXTS)]
    path = write(tmp_path / "a.csv", [["id", "text", "label"], *rows])
    assert "--labels label" in sit(path, [])[0]
    options = "--labels", "label", "--classes=-1,bug"
    shown = sit(path, ["/check", *[""] * 10, "/label"] * 2, *options)
    answered = shown[1:11] + shown[13:23]
    assert len({(*s.splitlines()[2:4],) for s in answered if "this one is" in s}) == 20
    assert len(given(path)) == 25


def test_a_column_of_labels_overwrites_no_answer(tmp_path, sit):
    rows = [(i, text, "other") for i, text in enumerate(TEXTS)]
    path = write(tmp_path / "a.csv", [["id", "text", "label"], *rows])
    sit(path, [TRUE] * 4)
    before = given(path)
    assert "differ: 4." in sit(path, [], "--labels", "label")[0]
    assert given(path) == dict.fromkeys(TEXTS[:-1], "other") | before


def test_an_audit_can_end_and_grow_and_is_replaced_only_if_asked(path, sit):
    typed = [*[TRUE] * 4, "/audit 9", TRUE, TRUE, "/end", "/audit 1", *[TRUE] * 11]
    shown = sit(path, [*typed, "/audit 1", "n", TRUE, "/audit 2", "y", TRUE, TRUE])
    reports = re.findall(r"model of (\d+) labels: (\d+) rows", "".join(shown))
    assert reports == [("4", "2"), ("4", "3"), ("4", "4"), ("18", "2")]


def test_an_audit_goes_on_after_a_look_at_its_report(path, sit):
    shown = sit(path, [*[TRUE] * 4, "/audit 9", TRUE, "/report"])
    assert re.search(r"1 rows labeled.*audit, 8 to go", shown[-2], re.S)


def test_a_search_leads_with_its_bound(path, sit):
    shown = sit(path, [*[TRUE] * 4, "/find bug"])
    assert re.search(r"bug: \d found; at most \d+ left", shown[-2])


def test_importing_the_terminal_changes_nothing_global():
    code = """
import csv; before = csv.field_size_limit()
import skadanorm.labeling.__main__, skadanorm.labeling._terminal.files
assert csv.field_size_limit() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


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
        f'id,text,given label\n1,"{TEXTS[0]}",NA\n'.encode(),  # which may be a class
        b"id,text,notes,given label\n1,a,mine,\n",
        "id,text,given label\n1,café,bug\n".encode("cp1252"),
    ],
)
def test_an_output_that_holds_more_is_not_overwritten(path, sit, content):
    path.with_name("a.labeled.csv").write_bytes(content)
    sit(path, [])
    assert path.with_name("a.labeled.1.csv").read_bytes() == content


def test_a_pickle_beside_the_input_is_never_opened(path, sit):
    made = path.with_name("made")
    path.with_suffix(".pool").write_text(f"cos\nmkdir\n(V{made.as_posix()}\ntR.")
    sit(path, [])
    assert not made.exists()


def test_a_start_is_asked_about_once_unless_its_class_is_declared(path, sit):
    shown = sit(path, ["/new not_sure", "no", "n", "y", "no", "not", "y", "not"])
    assert "Does 'no' stand for 'not_sure'?" in shown[2]
    assert sorted(given(path).values()) == ["no"] * 2 + ["not_sure"] * 3
    shown = sit(path, ["y", "2"], "--classes", 'yes, "well, maybe"')
    assert "1=yes  2=well, maybe" in shown[0]
    assert {"yes", "well, maybe"} < set(given(path).values())


def test_several_columns_make_one_text_and_a_row_without_any_is_left_out(tmp_path, sit):
    rows = [(i, text, "it says more" * (i % 2)) for i, text in enumerate(TEXTS[:30])]
    rows += [(30, "", "only an invoice"), (31, "", " "), (32, "", "")]
    path = write(tmp_path / "a.csv", [["id", "title", "abstract"], *rows])
    options = "--column", "title", "--column", "abstract"
    shown = sit(path, [*[TRUE] * 6, "/audit 25", *[TRUE] * 25], *options)
    assert "not predicted or counted: 2." in shown[0]
    assert "1\nit says more\n" in "".join(shown)
    table = output(path)
    assert (table["given label"][:31] != "").all()
    assert (table.iloc[31:, 3:] == "").all(axis=None)
    report = path.with_name("a.report.txt").read_text()
    assert "16 (16 to 16)" in report
    assert "15 (15 to 15)" in report


MANY = [f"{text} {word}" for text in TEXTS[:30] for word in ("so", "now", "too", "ok")]


def assert_safe_as_reported(path, rows):
    """The first table of thresholds is about the pool's own rows."""
    report = path.with_name("a.report.txt").read_text()
    threshold = float(re.search(r"^95% +([\d.]+)", report, re.M)[1])
    chances, is_safe = rows["probability"].astype(float), rows["safe"] == "True"
    assert is_safe[chances >= threshold].all()
    assert chances[is_safe].min() > threshold - 1e-4


def test_after_an_audit_the_model_the_report_and_the_table_agree(tmp_path, sit):
    path = write(tmp_path / "a.csv", [["id", "text"], *enumerate(MANY)])
    shown = sit(path, [*[TRUE] * 6, "/skip", "/audit 60", *[TRUE] * 60])
    model, table = joblib.load(path.with_name("a.audited.pkl")), output(path)
    rest = table[table["given label"] == ""]
    answers = pd.read_json(path.with_name("a.answers.jsonl"), lines=True)
    skipped = int(answers.query("action == 'skip'")["row"].item())
    assert rest["safe"][skipped] == "False"  # the audit could not draw it
    rest = rest.drop(skipped)
    chances = model.predict_proba(rest["text"]).max(axis=1)
    assert rest["predicted label"].tolist() == model.predict(rest["text"]).tolist()
    np.testing.assert_allclose(rest["probability"].astype(float), chances, rtol=1e-6)
    assert_safe_as_reported(path, rest)
    report = path.with_name("a.report.txt").read_text()
    assert report in "".join(shown)
    assert "accept the model's class where its probability is at least" in report


def with_guesses(path, texts):
    guesses = [" Bug." if truth(text) == "bug" else "-1" for text in texts]
    guesses[:2] = "I cannot tell what this is.", "N/A"
    return write(path, [["text", "llm"], *zip(texts, guesses, strict=True)])


GUESSES = "--guesses", "llm", "--classes=-1,bug"


def test_guesses_show_but_not_in_an_audit_and_the_table_uses_them(tmp_path, sit):
    path = with_guesses(tmp_path / "a.csv", MANY)
    shown = sit(path, ["/skip"] * 3, *GUESSES)
    assert "Read as no guess: 'N/A'.\nGuesses that name no class" in shown[0]
    assert "\n   1=-1  2=bug\n" in shown[0]
    assert re.search(r"the guess is (\S+); the model says \1\n", "".join(shown))
    assert output(path)["predicted label"].tolist() == [*map(truth, MANY)]

    shown = sit(path, ["/audit 60", *[TRUE] * 20], *GUESSES)[1:-1]
    shown += sit(path, [TRUE] * 40, *GUESSES)[:-2]
    assert len(shown) == 61
    assert not any(re.search(r"guess is|says|\] > ", screen) for screen in shown)
    table = output(path)
    assert (table["safe"] == "True").sum() > 100
    assert_safe_as_reported(path, table.query("`given label` == '' and safe == 'True'"))

    assert "model had guesses" in sit(path, ["/report"])[1]
    assert len(given(path)) == 60


def test_guesses_neither_respell_labels_nor_settle_what_minus_one_is(tmp_path, sit):
    rows = zip(TEXTS, ["bug", "", ""], ["Bug"] * 3, ["-1", "0", "1"], strict=False)
    path = write(tmp_path / "a.csv", [["text", "label", "llm", "rule"], *rows])
    sit(path, [], "--labels", "label", "--guesses", "llm")
    assert given(path) == {TEXTS[0]: "bug"}
    with pytest.raises(SystemExit, match="-1 may be a class"):
        sit(path, [], "--guesses", "rule")


def test_a_new_file_is_labeled_by_the_audited_model(tmp_path, sit):
    path = with_guesses(tmp_path / "a.csv", MANY)
    texts = [*MANY[::3], "", "ein ganz anderer Text"]
    new = with_guesses(tmp_path / "b.csv", texts)
    with pytest.raises(SystemExit, match=r"a\.csv: it has no audit yet"):
        sit(path, [], *GUESSES, "--apply", str(new))
    with pytest.raises(SystemExit, match=r"^\S*c\.csv: .*No such file"):
        sit(path, [], *GUESSES, "--apply", str(tmp_path / "c.csv"))
    with pytest.raises(SystemExit, match="both the texts and the guesses"):
        sit(path, [], "--guesses", "Text")
    sit(path, [*[TRUE] * 4, "/audit 60", *[TRUE] * 60], *GUESSES)

    assert len(sit(path, [], *GUESSES, "--apply", str(new))) == 1  # nothing is asked
    table = output(path, "b.predicted.csv")
    assert [*table] == ["text", "llm", "predicted label", "probability", "safe"]
    assert table["predicted label"][:-1].tolist() == [*map(truth, MANY[::3]), ""]
    assert (table["safe"] == "True").sum() > 30
    assert table["safe"][-2:].tolist() == ["", "False"]

    write(new, [["text"], *zip(MANY[::3])])
    assert "no guesses are used" in sit(path, [], *GUESSES, "--apply", str(new))[0]
    model = joblib.load(path.with_name("a.audited.pkl"))
    chances = output(path, "b.predicted.csv")["probability"].astype(float)
    np.testing.assert_allclose(chances, model.predict_proba(MANY[::3]).max(1), 1e-6)
    assert output(path, "b.predicted.1.csv").equals(table)


class Embedder:
    """As sentence-transformers, it takes a GPU, and reads its input by subscripts."""

    def __init__(self, name):
        self.words, self.device = name.split("+"), "cuda"

    def to(self, device):
        self.device = device

    def encode(self, texts, normalize_embeddings):
        assert type(texts) is list
        return np.array([[float(w in text) for w in self.words] for text in texts])


def assert_reads_a_series(model, texts):
    for column in texts, pd.Series(texts, index=[7, 0]), pl.Series(texts):
        assert model.predict(column).tolist() == ["-1", "bug"]


def test_the_model_file_holds_the_embedder(path, sit, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SystemExit, match="pip install sentence-transformers"):
        sit(path, [], "--embedder", "any")
    package = SimpleNamespace(SentenceTransformer=Embedder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", package)
    sit(path, [TRUE] * 4, "--embedder", "voice+rash")
    model = joblib.load(path.with_name("a.model.pkl"))
    assert_reads_a_series(model, ["a voice", "a rash"])
    assert model[-2].func.__self__.device == "cpu"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\nア、\n".encode("cp932"), "--encoding"),
        (b"id,text\n1,\n", "no row has a text"),
        (b"id,body\n1,hello\n", "--column"),
    ],
)
def test_an_unreadable_file_gets_a_message(path, sit, content, message):
    path.write_bytes(content)
    path.with_name("a.labeled.csv").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        sit(path, [])
    assert {p.read_bytes() for p in path.parent.iterdir()} == {content, b"mine"}


def test_a_missing_extra_is_named(path, sit, monkeypatch):
    for name in "files", "table":
        monkeypatch.delitem(sys.modules, f"skadanorm.labeling._terminal.{name}", False)
    monkeypatch.setitem(sys.modules, "charset_normalizer", None)
    with pytest.raises(SystemExit, match=r"charset_normalizer.*\[terminal\]"):
        sit(path, [])
