"""Tables as people save them give their texts, or a message that names the cause."""

import csv
import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skadanorm.labeling._terminal.features import text_encoder
from skadanorm.labeling._terminal.labels import check_tags, spelled_alike
from skadanorm.labeling._terminal.table import Table, read_table

TEXTS = ["café, não é “ação”", 'the "app";\ncrashes', "a\tb|c", "NA", "007"]


def read(tmp_path, content, name="a.csv", encoding=None):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, encoding)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_spreadsheets_save_them(tmp_path, separator, encoding):
    with (tmp_path / "a.csv").open("w", newline="", encoding=encoding) as file:
        rows = [[], ["", ""], ["id, old", "Text "], [], *enumerate(TEXTS), ["", ""]]
        csv.writer(file, delimiter=separator).writerows(rows)
    table = read_table(tmp_path / "a.csv")
    assert (table.column("text"), table.separator) == (TEXTS, separator)
    assert ("café, não" in table.note) == (encoding == "cp1252")


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.jsonl", "a.jsonl.gz", "a.parquet", "A.TSV.GZ"]
)
def test_other_formats_give_the_same_cells(tmp_path, name):
    ids = [1, None, 3, 4, 5 if "xlsx" in name else 2**62 + 1]
    frame = pd.DataFrame({"id": pd.array(ids, "Int64"), "text": TEXTS})
    path = tmp_path / name
    if "xlsx" in name:
        frame.to_excel(path, index=False, startrow=2)
    elif "jsonl" in name:
        frame.to_json(path, lines=True, orient="records")
    elif "parquet" in name:
        pytest.importorskip("pyarrow")
        frame.set_index("id").to_parquet(path)
    else:
        path.write_bytes(gzip.compress(frame.to_csv(sep="\t", index=False).encode()))
    table = read_table(path)
    assert table.header == ["id", "text"]
    assert table.column("text") == TEXTS
    assert table.column("id") == [str(each or "") for each in ids]


@pytest.mark.parametrize(
    "text", ["yes, and; no", "░▒ Ã©", "我——À", "long " * 40_000], ids=len
)
def test_a_file_of_one_column_is_neither_split_nor_misread(tmp_path, text):
    limit = csv.field_size_limit()
    assert read(tmp_path, f"text\n{text}\n").column("text") == [text]
    assert csv.field_size_limit() == limit


def test_another_encoding_can_be_named(tmp_path):
    content = "text\nアプリ、起動\n".encode("cp932")
    with pytest.raises(ValueError, match="--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding="cp932").column("text") == ["アプリ、起動"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,hello\n2,text\n", r"are \['id', 'body'\].*--column"),
        ("a.csv", "Tickets\n\nid,text\n1,a\n", r"\['Tickets'\].*no title"),
        ("a.csv", "Tickets, May\nid,text,day\n1,a,2\n", "line 2.*no title"),
        ("a.csv", "text,Text\na,b\n", "two columns"),
        ("a.csv", "id,text\n1,hello, world\n", "line 2.*must stand in quotes"),
        ("a.csv", 'id,text\n1,"hello\n2,world\n3,"more"\n', "quotes doubled"),
        ("a.tsv", 'id\ttext\n1\t"Hello, he said\n2\tb\n', "quotes doubled"),
        ("a.csv", "", "No columns"),
        ("a.xlsx", "id,text\n", r"as a \.xlsx table"),
        ("a.jsonl", '{"text": "a"}\n{"text', r"as a \.jsonl table"),
        ("a.csv.gz", "text\na\n", "Not a gzipped file"),
    ],
)
def test_an_unreadable_table_gets_a_message(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content, name).column("text")


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        (["1", "1.0", "0.0", "2.5"], [], ["1", "1", "0", "2.5"]),
        (["yes", "Yes", "Yes", "NO ", "no."], [], ["Yes", "Yes", "Yes", "NO", "NO"]),
        (["YES", "Bug", "bug"], ["yes", "Bug", "bug"], ["yes", "Bug", "bug"]),
        (["-1", "N/A", "-", "nan", "none"], [], ["", "", "", "", "none"]),
        ([" cafe\u0301", "caf\u00e9"], [], ["caf\u00e9"] * 2),
        (["-1.0", "0", "1"], ["0", "1"], ["", "0", "1"]),
        (["-1.0", "1", "NA"], ["-1", "1", "NA"], ["-1", "1", "NA"]),
        (["C#", "C", "Home, garden"], [], ["C#", "C", "Home, garden"]),
        (["a, b", "a"], ["a, b"], ["a, b", "a"]),
    ],
)
def test_each_meaning_is_one_class(cells, classes, labels):
    check_tags(cells, classes)
    assert spelled_alike(cells, classes) == labels


@pytest.mark.parametrize("tags", ["bug;billing", "Bug, billing", "billing#bug"])
def test_labels_that_can_be_read_in_two_ways_get_a_message(tags):
    with pytest.raises(ValueError, match="several tags"):
        check_tags(["bug", tags], [])
    with pytest.raises(ValueError, match="-1 may be a class"):
        spelled_alike(["-1", "0", "1"], [])


def test_a_list_of_one_tag_is_that_tag(tmp_path):
    content = (
        '{"label": ["bug"], "id": 1}\n{"label": [], "id": 2}\n{"label": ["a", "b"]}'
    )
    assert read(tmp_path, content, "a.jsonl").column("label") == ["bug", "", "a, b"]


@given(st.lists(st.text("'=-1a \"\n\t,;", max_size=5)), st.sampled_from(",;\t|"))
def test_a_written_table_reads_back_and_holds_no_formula(tmp_path_factory, cells, mark):
    table = Table(["id", "text"], [["1", cell] for cell in cells], mark)
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_bytes(table.to_bytes())
    back = read_table(path)
    assert back.unescaped() == table
    assert not any(cell.strip().startswith("=") for cell in back.column("text"))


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
    assert text_encoder(None)[0].build_analyzer()(text) == tokens
