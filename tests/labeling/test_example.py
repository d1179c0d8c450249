import csv
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "label_texts.py"
pytestmark = pytest.mark.skipif(not EXAMPLE.exists(), reason="needs the examples")

TEXTS = [f"refund my invoice, café {i}0" for i in range(20)]
TEXTS += [f"the app crashes;\nat start {i}1" for i in range(20)]
TEXTS += ['=HYPERLINK("x") invoice refund', "\x1b[2J app crashes"]


def write(path, delimiter=",", encoding="utf-8", above=()):
    with path.open("w", newline="", encoding=encoding) as file:
        rows = [*above, ["id", "Text "], *enumerate(TEXTS), ["", ""]]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


@pytest.fixture
def session(monkeypatch, capsys):
    """Runs the example. None types the true label; Ctrl-C follows the last answer."""

    def run(path, answers, *options):
        answers, shown = iter(answers), []

        def answer(prompt):
            shown.append(capsys.readouterr().out)
            for typed in answers:
                return typed or ("-1" if "invoice" in shown[-1] else "bug")
            raise KeyboardInterrupt

        monkeypatch.setattr("builtins.input", answer)
        monkeypatch.setattr(sys, "argv", ["label_texts.py", str(path), *options])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return "".join(shown) + capsys.readouterr().out

    return run


def read(path, delimiter=","):
    with path.with_suffix(".labeled.csv").open(
        newline="", encoding="utf-8-sig"
    ) as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def test_an_interrupted_job_resumes_and_text_stays_text(tmp_path, session):
    path = write(tmp_path / "tickets.csv")
    shown = session(path, [None] * 4)
    rows = read(path)
    assert sum(bool(row["given label"]) for row in rows) == 4
    assert [row["predicted label"] for row in rows[:40]] == ["-1"] * 20 + ["bug"] * 20
    assert rows[40]["Text "] == "'" + TEXTS[40]

    shown += session(path, ["/what", "/check", None, "/audit", *[None] * 38])
    assert all(row["given label"] for row in read(path))
    assert "from 30 random texts" in shown
    assert "\\x1b[2J" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("delimiter", "encoding", "options"),
    [(";", "utf-8-sig", []), ("\t", "utf-16", ["--encoding", "utf-16"])],
)
def test_files_as_spreadsheets_save_them(
    tmp_path, session, delimiter, encoding, options
):
    path = write(tmp_path / "tickets.csv", delimiter, encoding, [["Tickets, May"], []])
    session(path, ["/quit"], *options)
    rows = read(path, delimiter)
    assert [row["Text "] for row in rows[:40]] == TEXTS[:40]
    assert len(rows) == 42


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\ncafé\n".encode("cp1252"), "--encoding"),
        (b"id,text\n1,\n", "holds no text"),
        (b"id,body\n1,hello\n", "--column"),
        (b"id,text\n1,hello, world\n", "line 2: more cells"),
        (b'id,text\n1,"hello\n2,world\n', "line 3"),
    ],
)
def test_an_unreadable_file_gets_a_message(tmp_path, session, content, message):
    (tmp_path / "tickets.csv").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        session(tmp_path / "tickets.csv", [])
