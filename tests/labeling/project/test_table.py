"""Tables as people save them give their texts, or a message that names the cause."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skadanorm.labeling._terminal.features import text_encoder
from skadanorm.labeling._terminal.table import Table, read_table

TEXTS = ["café, au lait", 'the "app";\ncrashes', "a\tb|c"]


def texts_of(tmp_path, content, name="a.csv"):
    (tmp_path / name).write_bytes(content.encode())
    return read_table(tmp_path / name, "text", "utf-8-sig").column("text")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "above", [[], [["Tickets, May"], []], [["Tickets", ""]], [["Made", "May"], []]]
)
def test_files_as_spreadsheets_save_them(tmp_path, delimiter, above):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-16") as file:
        rows = [*above, ["id", "Text "], *enumerate(TEXTS), ["", ""]]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert read_table(tmp_path / "a.csv", "text", "utf-16").column("text") == TEXTS


@pytest.mark.parametrize("line", ["{}", "1\t{}", "{}\t1"])
def test_a_quote_in_a_tsv_swallows_no_row(tmp_path, line):
    texts = ['"Hello, he said', "second", 'a screen of 27"', '"Why" is the word']
    content = "\n".join(map(line.format, ["text", *texts]))
    assert texts_of(tmp_path, content, "a.tsv") == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,hello\n2,text\n3,more\n", "columns are 'id', 'body'"),
        (",body\n0,text\n1,more\n", "columns are '', 'body'"),
        ("body\ntext\nmore\n", "columns are 'body'"),
        ("id;body\n1;a,text\n2;more\n3;most\n", "columns are 'id', 'body'"),
        ("text,Text\na,b\n", "two columns"),
        ("id,text\n1,hello, world\n", "line 2: more cells"),
        ('id,text\n1,"hello\n2,world\n', "line 2: a quote"),
        ("", "columns are missing"),
    ],
)
def test_an_unreadable_table_gets_a_message(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        texts_of(tmp_path, content)


@given(st.lists(st.text("'=-1a \"\n\t,;", max_size=5)), st.sampled_from(",;\t|"))
def test_a_written_table_reads_back_and_holds_no_formula(tmp_path_factory, cells, mark):
    table = Table(["id", "text"], [["1", cell] for cell in cells], mark)
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_bytes(table.to_bytes())
    read = read_table(path, "text", "utf-8-sig")
    assert read.unescaped() == table
    assert not any(cell.strip().startswith("=") for cell in read.column("text"))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Refund my café, a 2nd time", ["refund", "my", "café", "2nd", "time"]),
        ("请退款iPhone手机", ["请", "退", "款", "iphone", "手", "机"]),
        ("アプリ", ["アプ", "プリ"]),
        ("पैसे वापस", ["पैसे", "वापस"]),
    ],
)
def test_texts_without_spaces_are_split_too(text, tokens):
    assert text_encoder(None).build_analyzer()(text) == tokens
